#include "server/options/options.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "server/cgroup.hpp"
#include "server/log.hpp"
#include "server/options/extended.hpp"
#include "server/options/security.hpp"
#include "server/options/sizing.hpp"
#include "server/options/specs.hpp"
#include "server/options/values.hpp"
#include "server/process.hpp"
#include "store/index/path_search.hpp"

namespace cuckood::server {
namespace {

constexpr Range kMemoryBytes{kMinMemoryBytes, std::uint64_t{64} << 40};
constexpr Range kItemBytes{1024, 1024 * kMebibyte};
constexpr Range kThreads{1, 256};
constexpr Range kConnections{1, 1 << 24};
constexpr std::size_t kMaxDefaultThreads = 16;

template <class Number>
void read_into(Number& number, const CommandLine& line, std::string_view name, Range range) {
  if (const auto text = line.last(name))
    number = static_cast<Number>(read_number(name, *text, range));
}

void refuse_missing_features(const CommandLine& line) {
  if (line.last("-U").value_or("0") != "0") throw StartError{"-U: cuckood has no UDP; use -U 0"};
}

protocol::Wire read_wire(const std::string& given) {
  const std::string name = lowered(given);
  if (name == "auto") return protocol::Wire::kEither;
  if (name == "ascii") return protocol::Wire::kText;
  if (name == "binary") return protocol::Wire::kBinary;
  throw StartError{fmt::format("-B takes ascii, binary or auto, not {}", in_quotes(given))};
}

LogFormat read_log_format(const std::string& given) {
  const std::string name = lowered(given);
  if (name == "text") return LogFormat::kText;
  if (name == "json") return LogFormat::kJson;
  throw StartError{fmt::format("--log-format takes text or json, not {}", in_quotes(given))};
}

store::Eviction read_eviction(const std::string& given) {
  const auto& names = store::kEvictionNames;
  const auto* found = std::ranges::find(names, lowered(given));
  if (found != names.end()) return static_cast<store::Eviction>(found - names.begin());
  throw StartError{
      fmt::format("--eviction takes adaptive, lru or s3fifo, not {}", in_quotes(given))};
}

std::vector<ListenAddress> read_addresses(const CommandLine& line, std::uint16_t default_port) {
  std::vector<ListenAddress> addresses;
  for (const std::string& address : line.all("-l")) {
    addresses.push_back(read_listen_address(address, default_port));
  }
  if (addresses.empty()) addresses.push_back({std::string{ListenAddress::kLoopback}, default_port});
  return addresses;
}

void read_network(const CommandLine& line, Options& options) {
  read_into(options.port, line, "-p", {0, UINT16_MAX});
  read_into(options.max_connections, line, "-c", kConnections);
  read_into(options.backlog, line, "-b", kConnections);
  options.wire = read_wire(line.last("-B").value_or("auto"));
  if (const auto mask = line.last("-a")) {
    options.unix_mask = static_cast<unsigned>(read_number("-a", *mask, {0, 0777}, 8));
  }
  options.unix_socket = line.last("-s").value_or("");
  if (!options.unix_socket.empty()) return;

  options.listen = read_addresses(line, options.port);
  if (std::ranges::count(options.listen, 0, &ListenAddress::port) != 0) {
    throw StartError{"-p 0 turns TCP off, which leaves nothing to listen on; give a port or -s"};
  }
}

void read_metrics_port(const CommandLine& line, Options& options) {
  std::uint16_t port = 0;
  read_into(port, line, "--metrics-port", {0, UINT16_MAX});
  if (port == 0) return;
  if (std::ranges::count(options.listen, port, &ListenAddress::port) != 0) {
    throw StartError{fmt::format("--metrics-port {} is the cache's own port", port)};
  }
  options.metrics_listen = read_addresses(line, port);
  for (ListenAddress& address : options.metrics_listen) {
    address.port = port;
    address.encryption = Encryption::kNone;
  }
}

void read_memory(const CommandLine& line, Options& options) {
  store::Config& store = options.store;
  if (const auto size = line.last("-m"); size && lowered(*size) != "auto") {
    store.memory_bytes = read_size("-m", *size, kMebibyte, kMemoryBytes);
  } else if (size && options.cgroup_memory_bytes) {
    store.memory_bytes = automatic_memory_bytes(*options.cgroup_memory_bytes, Extras::of(options));
  }
  if (const auto size = line.last("-I"))
    options.max_item_bytes = read_size("-I", *size, 1, kItemBytes);
  if (options.max_item_bytes > store.memory_bytes / 2) {
    throw StartError{fmt::format("-I may be at most half of -m, which is {} MB",
                                 store.memory_bytes / kMebibyte)};
  }
  options.snapshot_file = line.last("-e").value_or("");
  store.evicts = !line.has("-M");
  if (const auto name = line.last("--eviction")) store.eviction = read_eviction(*name);
  read_into(store.max_kicks, line, "--max-kicks", {1, store::kMaxKicksLimit});
  store.shards = store::default_shard_count(store.memory_bytes, options.threads);
  read_into(store.shards, line, "--shards", {1, store::kMaxShards});
  if (store.shards * kMinBytesPerShard > store.memory_bytes) {
    throw StartError{fmt::format("--shards {} needs -m {} or more", store.shards,
                                 (store.shards * kMinBytesPerShard + kMebibyte - 1) / kMebibyte)};
  }
}

}  // namespace

std::optional<Options> parse_options(std::vector<std::string> arguments) {
  const auto line = CommandLine::parse(kOptionSpecs, std::move(arguments));
  if (!line) return std::nullopt;
  set_log_format(read_log_format(line->last("--log-format").value_or("text")));
  refuse_missing_features(*line);

  Options options;
  const CgroupLimits cgroup = read_cgroup_limits();
  options.cgroup_memory_bytes = cgroup.memory_bytes;
  options.threads = std::min<std::size_t>(
      {usable_processors(), cgroup.processors.value_or(kMaxDefaultThreads), kMaxDefaultThreads});
  read_into(options.threads, *line, "-t", kThreads);
  read_security_switches(*line, options);
  read_network(*line, options);
  read_metrics_port(*line, options);
  read_memory(*line, options);

  options.uses_cas = !line->has("-C");
  options.allows_flush = !line->has("-F");
  options.allows_dumps = !line->has("-X");
  options.allows_shutdown = line->has("-A");
  options.user = line->last("-u").value_or("");
  options.pid_file = line->last("-P").value_or("");
  options.daemonizes = line->has("-d");
  options.verbosity = static_cast<unsigned>(line->count("-v"));

  for (const std::string_view name : kIgnoredOptions) {
    if (line->has(name)) options.ignored.emplace_back(name);
  }
  for (const std::string& setting : line->all("-o")) apply_extended_option(setting, options);
  settle_tls(options);
  return options;
}

}  // namespace cuckood::server
