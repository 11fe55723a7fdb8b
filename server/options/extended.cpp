#include "server/options/extended.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "server/options/security.hpp"
#include "server/options/values.hpp"

namespace cuckood::server {
namespace {

// These may also start with "no_".
constexpr auto kTuningNames = std::to_array<std::string_view>(
    {"chunked_items", "hash_algorithm", "hashexpand", "hashpower", "inline_ascii_resp",
     "maxconns_fast", "modern", "read_buf_mem_limit", "relaxed_privileges", "resp_obj_mem_limit",
     "tail_repair_time", "temporary_ttl", "track_sizes", "watcher_logbuf_size",
     "worker_logbuf_size"});
constexpr auto kTuningPrefixes =
    std::to_array<std::string_view>({"slab_", "lru_", "hot_", "warm_"});

struct Missing {
  std::string_view prefix;
  std::string_view feature;
};
constexpr auto kMissing = std::to_array<Missing>({
    {"ext_", "external storage (extstore)"},
    {"proxy_", "proxy"},
    {"drop_privileges", "system call filter of its own; use your container's or systemd's"},
    {"sock_cookie_id", "socket marks"},
});

bool is_tuning(std::string_view name) {
  if (name == "no_drop_privileges") return true;
  if (name.starts_with("no_")) name.remove_prefix(3);
  return std::ranges::count(kTuningNames, name) != 0 ||
         std::ranges::any_of(kTuningPrefixes,
                             [&](auto prefix) { return name.starts_with(prefix); });
}

}  // namespace

void apply_extended_option(std::string_view setting, Options& options) {
  const std::size_t equals = std::min(setting.find('='), setting.size());
  const std::string name = lowered(setting.substr(0, equals));
  const std::string_view value = setting.substr(std::min(equals + 1, setting.size()));

  if (name == "idle_timeout") {
    constexpr std::uint64_t kYear = 365 * 24 * 60 * 60;
    options.idle_timeout = std::chrono::seconds{read_number("-o idle_timeout", value, {0, kYear})};
    return;
  }
  if (name.starts_with("ssl_")) return apply_tls_setting(name, value, options);
  for (const Missing& missing : kMissing) {
    if (!name.starts_with(missing.prefix)) continue;
    throw StartError{fmt::format("-o {}: cuckood has no {}", in_quotes(name), missing.feature)};
  }
  if (!is_tuning(name)) throw StartError{fmt::format("-o {}: no such setting", in_quotes(name))};
  options.ignored.push_back("-o " + name);
}

}  // namespace cuckood::server
