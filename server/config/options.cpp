#include "server/config/options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "server/os/process.hpp"

namespace cuckood::server {
namespace {

std::vector<ListenAddress> read_addresses(const std::vector<std::string>& texts, std::size_t port) {
  const auto default_port = static_cast<std::uint16_t>(port);
  if (texts.empty()) return {{std::string{ListenAddress::kLoopback}, default_port}};
  std::vector<ListenAddress> addresses;
  addresses.reserve(texts.size());
  for (const std::string& text : texts)
    addresses.push_back(read_listen_address(text, default_port));
  return addresses;
}

}  // namespace

Options::Options(GivenOptions given, CgroupLimits limits)
    : LogOptions{std::move(given)}, cgroup{limits} {
  read_memcached_only_options();
  if (tls && tls->chain_file.empty()) throw StartError{"-Z needs -o ssl_chain_cert=FILE"};
  find_listeners();
  check_sizes();
  show_memcached_settings();
}

std::string Options::find_users_file(bool has_sasl) const {
  if (!auth_file && !has_sasl) return "";
  const char* sasl_file = std::getenv("MEMCACHED_SASL_PWDB");
  std::string file = auth_file.value_or(trimmed(sasl_file != nullptr ? sasl_file : ""));
  if (!file.empty()) return file;
  throw StartError{
      "a login needs a file of user:password lines, named by -Y or, with -S, by the variable "
      "MEMCACHED_SASL_PWDB; cuckood does not read sasldb"};
}

std::size_t Options::default_threads() const {
  constexpr std::size_t kMost = 16;
  return std::min<std::size_t>({usable_processors(), cgroup.processors.value_or(kMost), kMost});
}

std::size_t Options::read_memory_limit(const std::optional<std::string>& size) const {
  if (size && lowered(*size) != "auto") {
    return read_size("-m", *size, kMebibyte, {kMinMemoryBytes, std::uint64_t{64} << 40});
  }
  return size && cgroup.memory_bytes ? automatic_memory_bytes(*cgroup.memory_bytes, overhead())
                                     : store::Config{}.memory_bytes;
}

void Options::find_listeners() {
  if (unix_socket.empty()) listen = read_addresses(addresses, port);
  for (ListenAddress& address : listen) {
    if (address.port == 0) {
      throw StartError{"-p 0 turns TCP off, which leaves nothing to listen on; give a port or -s"};
    }
    if (address.port == metrics_port) {
      throw StartError{fmt::format("--metrics-port {} is the cache's own port", metrics_port)};
    }
    if (!tls && address.encryption > Encryption::kTls)
      throw StartError{"btls: and mtls: in -l need -Z"};
    if (!tls) address.encryption = Encryption::kNone;
  }
  const bool has_mutual =
      std::ranges::count(listen, Encryption::kMutualTls, &ListenAddress::encryption) != 0;
  if (tls && (has_mutual || tls->verify_mode != 0) && tls->ca_file.empty()) {
    throw StartError{"checking clients' certificates needs -o ssl_ca_cert=FILE"};
  }
  if (metrics_port != 0) metrics_listen = read_addresses(addresses, metrics_port);
  for (ListenAddress& address : metrics_listen) {
    address = {address.host, static_cast<std::uint16_t>(metrics_port), Encryption::kNone};
  }
}

void Options::check_sizes() const {
  if (max_item_bytes > memory_bytes / 2) {
    throw StartError{
        fmt::format("-I may be at most half of -m, which is {} MB", memory_bytes / kMebibyte)};
  }
  if (shards * kMinBytesPerShard > memory_bytes) {
    throw StartError{fmt::format("--shards {} needs -m {} or more", shards,
                                 (shards * kMinBytesPerShard + kMebibyte - 1) / kMebibyte)};
  }
}

// Those that are not simply the value of one option.
void Options::show_memcached_settings() {
  std::vector<std::string_view> hosts;
  hosts.reserve(listen.size());
  for (const ListenAddress& address : listen) {
    hosts.push_back(address.host == ListenAddress::kLoopback ? "localhost"
                                                             : std::string_view{address.host});
  }
  shown("inter", fmt::to_string(fmt::join(hosts, ",")));
  shown("tcpport", listen.empty() ? 0 : port);
  shown("udpport", "0");
  shown("umask", fmt::format("{:o}", unix_mask));
  shown("auth_enabled_sasl", needs_login() && wire != protocol::Wire::kText);
  shown("auth_enabled_ascii", needs_login() && wire != protocol::Wire::kBinary ? users_file : "no");
  shown("hash_algorithm", "xxh3");
}

std::optional<Options> parse_options(std::vector<std::string> arguments) {
  const auto given = parse_command_line(Options{}.specs(), std::move(arguments));
  if (!given) return std::nullopt;
  set_log_format(LogOptions{*given}.log_format);
  return Options{*given, read_cgroup_limits()};
}

}  // namespace cuckood::server
