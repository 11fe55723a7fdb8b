// memcached's options for what is not here. Each is ignored, or stops the start if going on without
// the feature would hurt.

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "server/config/options.hpp"

namespace cuckood::server {
namespace {

// These may also start with "no_".
constexpr auto kTuningNames = std::to_array<std::string_view>(
    {"chunked_items", "hash_algorithm", "hashexpand", "hashpower", "inline_ascii_resp",
     "maxconns_fast", "modern", "read_buf_mem_limit", "relaxed_privileges", "resp_obj_mem_limit",
     "ssl_kernel_tls", "ssl_wbuf_size", "tail_repair_time", "temporary_ttl", "track_sizes",
     "watcher_logbuf_size", "worker_logbuf_size"});
constexpr auto kTuningPrefixes =
    std::to_array<std::string_view>({"slab_", "lru_", "hot_", "warm_", "ext_", "proxy_"});

bool is_tuning(std::string_view name) {
  if (name.starts_with("no_")) name.remove_prefix(3);
  return std::ranges::count(kTuningNames, name) != 0 ||
         std::ranges::any_of(kTuningPrefixes,
                             [&](auto prefix) { return name.starts_with(prefix); });
}

bool defines(const OptionSet& options, const std::string& name) {
  return std::ranges::count(options.specs(), name, &OptionSpec::names) != 0;
}

}  // namespace

void Options::read_memcached_only_options() {
  const std::string udp_port = lowered(text({"-U,--udp-port"}));
  if (udp_port != "off" && udp_port.find_first_not_of('0') != std::string::npos)
    throw StartError{"-U: cuckood has no UDP; use -U 0"};
  for (const char* names : {"-f,--slab-growth-factor", "-n,--slab-min-size",
                            "-R,--max-reqs-per-event", "-N,--napi-ids"}) {
    if (value({names})) ignored.emplace_back(specs().back().first_name());
  }
  for (const char* names : {"-k,--lock-memory", "-r,--enable-coredumps"}) {
    if (flag({names})) ignored.emplace_back(specs().back().first_name());
  }

  for (const std::string& setting : extended) {
    const std::string name = lowered(setting.substr(0, setting.find('=')));
    if (defines(*this, "-o " + name) || (tls && defines(*tls, "-o " + name))) continue;
    if (!tls && name.starts_with("ssl_"))
      throw StartError{fmt::format("-o {} needs -Z", in_quotes(name))};
    if (flash && defines(*flash, "-o " + name)) continue;
    // Its other settings do nothing without this one.
    if (name == "proxy_config") throw StartError{"-o \"proxy_config\": cuckood has no proxy"};
    if (!is_tuning(name)) throw StartError{fmt::format("-o {}: no such setting", in_quotes(name))};
    if (split_words(setting).size() > 1)
      throw StartError{fmt::format("-o {}: put commas between settings", in_quotes(setting))};
    ignored.push_back("-o " + name);
  }
}

}  // namespace cuckood::server
