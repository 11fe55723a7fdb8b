#include "server/config/options.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "protocol/listing.hpp"
#include "server/os/process.hpp"

namespace cuckood::server {
namespace {

std::vector<ListenAddress> read_addresses(const std::vector<std::string>& texts,
                                          std::uint16_t default_port) {
  if (texts.empty()) return {{std::string{ListenAddress::kLoopback}, default_port}};
  std::vector<ListenAddress> addresses;
  addresses.reserve(texts.size());
  for (const std::string& text : texts)
    addresses.push_back(read_listen_address(text, default_port));
  return addresses;
}

}  // namespace

// memcached numbers the versions from TLS 1.0, and prints their names.
bool TlsOptions::read_min_version(const std::optional<std::string>& given) {
  const std::string name = lowered(given.value_or("2"));
  if (name == "3" || name == "1.3" || name == "tlsv1.3") return true;
  if (name == "0" || name == "1") {
    warn("-o ssl_min_version is taken as 2 (TLS 1.2), since older versions are unsafe");
  } else if (name != "2" && name != "1.2" && name != "tlsv1.2") {
    throw StartError{fmt::format("-o ssl_min_version takes 2 (TLS 1.2) or 3 (TLS 1.3), not {}",
                                 in_quotes(*given))};
  }
  return false;
}

// FILE:SIZE, and then perhaps one of memcached's buckets, which mean nothing here.
std::vector<DiskFile> FlashOptions::read_files(const std::vector<std::string>& given) {
  constexpr std::size_t kMostFiles = 16;
  constexpr Range kSizes{kMebibyte, std::uint64_t{64} << 40};
  constexpr auto kBuckets = std::to_array<std::string_view>(
      {"default", "compact", "lowttl", "chunked", "coldcompact", "old"});
  if (given.size() > kMostFiles)
    throw StartError{fmt::format("-o ext_path may be given at most {} times", kMostFiles)};
  std::vector<DiskFile> files;
  for (const std::string& text : given) {
    std::vector<std::string> parts = split_lists({text}, ":");
    if (parts.size() == 3 && std::ranges::count(kBuckets, lowered(parts[2])) != 0) parts.pop_back();
    if (parts.size() != 2 || std::isalpha(parts[1].back()) == 0) {
      throw StartError{fmt::format(
          "-o ext_path takes a file and a size with a unit, as in /data/cache:100g, not {}",
          in_quotes(text))};
    }
    files.push_back({parts[0], read_quantity("-o ext_path", parts[1], kBytes, kSizes)});
  }
  return files;
}

std::optional<FlashOptions> Options::read_flash_options() {
  if (!given().values.contains("-o ext_path")) return std::nullopt;
  FlashOptions options{given()};
  for (const std::string& warning : options.warnings()) warn(warning);
  if (evicts) return options;
  warn("-o ext_path is not used, since with -M no item leaves memory");
  return std::nullopt;
}

Options::Options(GivenOptions given, CgroupLimits limits, std::optional<Account> from_variables)
    : LogOptions{std::move(given)}, cgroup{limits}, account{std::move(from_variables)} {
  for (const std::string& warning : this->given().warnings) warn(warning);
  for (const std::string& warning : tls ? tls->warnings() : std::vector<std::string>{})
    warn(warning);
  read_memcached_only_options();
  if (tls && tls->chain_file.empty()) throw StartError{"-Z needs -o ssl_chain_cert=FILE"};
  find_listeners();
  find_metrics_listeners();
  if (shares_address && take_over.text.empty())
    throw StartError{"--shared-address needs --take-over"};
  const bool has_move_settings = !move.login_file.empty() || move.uses_tls();
  if (has_move_settings && move.from.text.empty())
    ignored.emplace_back("the settings for --move-from");
  check_sizes();
  show_memcached_settings();
}

std::optional<std::uint16_t> Options::read_port(OptionSpec spec) {
  const auto found = given().values.find(spec.first_name());
  if (found != given().values.end() && trimmed(found->second.back()) == "-1") return 0;
  const std::size_t fixed = number(std::move(spec), 11211, {0, UINT16_MAX}, kPlain);
  return fixed == 0 ? std::nullopt : std::optional{static_cast<std::uint16_t>(fixed)};
}

std::string Options::find_users_file(bool has_sasl) const {
  if (!auth_file && !has_sasl) return "";
  const char* sasl_file = std::getenv("MEMCACHED_SASL_PWDB");
  std::string file = auth_file.value_or(trimmed(sasl_file != nullptr ? sasl_file : ""));
  if (!file.empty() || (account && !auth_file)) return file;
  throw StartError{
      "a login needs a file of user:password lines, named by -Y or, with -S, by the variable "
      "MEMCACHED_SASL_PWDB; cuckood does not read sasldb"};
}

std::string Options::delimiters_or(std::string_view usual) const {
  return given_delimiter && !given_delimiter->empty() ? *given_delimiter : std::string{usual};
}

std::size_t Options::default_threads() const {
  const std::size_t most = most_default_workers(memory_bytes);
  return std::min<std::size_t>({usable_processors(), cgroup.processors.value_or(most), most});
}

std::optional<std::size_t> Options::read_memory_limit(const std::optional<std::string>& given) {
  if (given && lowered(*given) != "auto") {
    return quantity("-m", *given, kMebibytes,
                    {kMinMemoryBytes, std::uint64_t{64} << 40, kMebibyte});
  }
  return given ? std::nullopt : std::optional{kDefaultMemoryBytes};
}

void Options::find_listeners() {
  if (unix_socket.empty()) listen = read_addresses(addresses, port.value_or(0));
  bool checks_clients = tls && tls->verify_mode != 0;
  for (auto& [host, own_port, kind] : listen) {
    if (!port && own_port == 0) {
      throw StartError{"-p 0 turns TCP off, which leaves nothing to listen on; give a port or -s"};
    }
    if (!tls && kind.encryption > Encryption::kTls)
      throw StartError{"btls: and mtls: in -l need -Z"};
    if (!tls) kind.encryption = Encryption::kNone;
    kind.wire = kind.wire.value_or(wire);
    checks_clients |= kind.encryption == Encryption::kMutualTls;
  }
  if (checks_clients && tls->ca_file.empty()) {
    throw StartError{"checking clients' certificates needs -o ssl_ca_cert=FILE"};
  }
}

void Options::find_metrics_listeners() {
  const bool follows_l = metrics_addresses.empty();
  if (follows_l && metrics_port == 0) return;
  const auto usual_port = static_cast<std::uint16_t>(metrics_port);
  metrics_listen = read_addresses(follows_l ? addresses : metrics_addresses, usual_port);
  for (ListenAddress& address : metrics_listen) {
    if (!follows_l && address.kind.encryption > Encryption::kTls) {
      throw StartError{
          "--metrics-listen takes no btls: or mtls:, since the metrics are plain HTTP"};
    }
    address = {address.host, follows_l ? usual_port : address.port, {Encryption::kNone}};
    if (address.port == 0)
      throw StartError{"--metrics-listen needs a :port on each address, or --metrics-port"};
    if (follows_l && std::ranges::count(listen, address.port, &ListenAddress::port) != 0) {
      throw StartError{fmt::format("--metrics-port {} is the cache's own port", address.port)};
    }
  }
}

void Options::check_sizes() const {
  if (max_item_bytes > asked_memory_bytes / 2) {
    throw StartError{fmt::format("-I may be at most half of -m, which is {} MB",
                                 asked_memory_bytes / kMebibyte)};
  }
  const auto require = [&](std::size_t bytes, std::string_view what) {
    if (memory_bytes >= bytes) return;
    throw StartError{fmt::format(
        "{} needs -m {} or more{}", what, (bytes + kMebibyte - 1) / kMebibyte,
        asked_memory_bytes >= bytes ? ", which the container's limit has no room for" : "")};
  };
  // Its buffers may take up to half of the memory.
  const std::size_t least_to_compress = 8 * kMebibyte + threads / 4 * kMebibyte;
  if (compresses) require(least_to_compress, "--compress");
  if (flash && flash->write_buffer_bytes != 0 && flash->write_buffer_bytes < kMebibyte)
    throw StartError{"-o ext_wbuf_size takes 1m or more"};
  // The write buffer takes at most a quarter, and these must fit in another.
  const std::size_t least_for_flash =
      (flash ? (flash->threads + 1) / 2 * kMebibyte : 0) + (compresses ? 2 * least_to_compress : 0);
  if (flash) require(least_for_flash, "-o ext_path with these options");
  for (const DiskFile& file : flash ? flash->files : std::vector<DiskFile>{}) {
    if (!snapshot_file.empty() && std::filesystem::absolute(file.path).lexically_normal() ==
                                      std::filesystem::absolute(snapshot_file).lexically_normal()) {
      throw StartError{"-e and -o ext_path need different files"};
    }
  }
  require(shards * kMinBytesPerShard, fmt::format("--shards {}", shards));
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
  shown("tcpport", listen.empty() || !port ? "0" : port == 0 ? "-1" : std::to_string(*port));
  shown("udpport", "0");
  shown("stat_key_prefix", protocol::escaped_key(detail_delimiters));
  shown("umask", fmt::format("{:o}", unix_mask));
  shown("auth_enabled_sasl", needs_login() && wire != protocol::Wire::kText);
  const bool has_text_login = needs_login() && wire != protocol::Wire::kBinary;
  shown("auth_enabled_ascii", !has_text_login ? "no" : users_file.empty() ? "yes" : users_file);
  shown("hash_algorithm", "xxh3");
}

std::optional<Options> parse_options(std::vector<std::string> arguments) {
  const BitnamiVariables bitnami = read_bitnami_variables(arguments.front());
  arguments.erase(arguments.begin());
  arguments.insert(arguments.begin(), bitnami.arguments.begin(), bitnami.arguments.end());
  const auto given = parse_command_line(Options{}.specs(), arguments);
  if (!given) return std::nullopt;
  set_log_format(LogOptions{*given}.log_format);
  Options options{*given, read_cgroup_limits(), bitnami.account};
  if (!bitnami.lack_of_password.empty() && !options.needs_login())
    throw StartError{bitnami.lack_of_password};
  return options;
}

}  // namespace cuckood::server
