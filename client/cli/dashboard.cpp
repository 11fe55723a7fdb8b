#include "client/cli/dashboard.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "client/library/text.hpp"

namespace cuckood::cli {
namespace {

using client::format_bytes;
using client::format_count;
using client::format_share;

constexpr std::size_t kHistoryColumns = 48;
constexpr int kGaugeColumns = 24;

std::string sparkline(const std::deque<double>& history) {
  constexpr std::array kBlocks = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const double highest = history.empty() ? 0 : std::ranges::max(history);
  std::string line;
  for (const double value : history) {
    line += kBlocks[highest > 0 ? std::lround(value / highest * (kBlocks.size() - 1)) : 0];
  }
  return line;
}

std::string row(std::string_view label, const std::string& value, const std::string& rest = "") {
  return fmt::format("{:<12}{:>14}{}{}\n", label, value, rest.empty() ? "" : "  ", rest);
}

std::string gauge(std::string_view label, double share, const std::string& detail) {
  std::string bar;
  for (int column = 0; column < kGaugeColumns; ++column) {
    bar += column + 0.5 < share * kGaugeColumns ? "█" : "░";
  }
  return row(label, format_share(share), bar + (detail.empty() ? "" : "  " + detail));
}

std::optional<double> share_of(std::optional<double> part, std::optional<double> whole) {
  return part && whole > 0 ? std::optional{*part / *whole} : std::nullopt;
}

}  // namespace

std::string Dashboard::next_screen(Statistics reading, client::Nanos time) {
  previous_ = std::exchange(current_, std::move(reading));
  seconds_between_ = client::to_seconds(time - std::exchange(read_at_, time));
  const std::string heading =
      fmt::format("{} at {}, up {}\n\n", server_title(current_), address_,
                  client::format_seconds(figure(current_, "uptime").value_or(0)));
  return heading + traffic() + '\n' + gauges() + '\n' + totals() +
         leading_keys("hot keys", "requests", format_count) +
         leading_keys("big keys", "bytes", format_bytes);
}

// How much the sum of some counters rose. Nothing at first, and after a restart or a reset.
std::optional<double> Dashboard::growth(std::initializer_list<const char*> names) const {
  std::optional<double> sum;
  for (const char* name : names) {
    const auto before = figure(previous_, name);
    const auto after = figure(current_, name);
    if (!before || !after) continue;
    if (*after < *before) return std::nullopt;
    sum = sum.value_or(0) + *after - *before;
  }
  return sum;
}

std::string Dashboard::traffic() {
  std::string rows;
  const auto add = [&](const char* label, std::optional<double> value,
                       std::string (*format)(double), const char* unit) {
    std::deque<double>& history = histories_[label];
    if (!previous_.empty()) history.push_back(value.value_or(0));
    if (history.size() > kHistoryColumns) history.pop_front();
    rows += row(label, value ? format(*value) + unit : "-", sparkline(history));
  };
  const auto rate = [&](std::initializer_list<const char*> names) {
    return share_of(growth(names), seconds_between_);
  };
  add("gets", rate({"cmd_get"}), format_count, "/s");
  add("sets", rate({"cmd_set"}), format_count, "/s");
  add("deletes", rate({"delete_hits", "delete_misses"}), format_count, "/s");
  add("evictions", rate({"evictions"}), format_count, "/s");
  add("hit ratio", share_of(growth({"get_hits"}), growth({"get_hits", "get_misses"})), format_share,
      "");
  add("received", rate({"bytes_read"}), format_bytes, "/s");
  add("sent", rate({"bytes_written"}), format_bytes, "/s");
  if (figure(current_, "extstore_limit_maxbytes")) {
    add("disk reads", rate({"get_extstore"}), format_count, "/s");
    add("disk writes", rate({"extstore_bytes_written"}), format_bytes, "/s");
  }
  add("CPU", rate({"rusage_user", "rusage_system"}), format_share, "");
  if (figure(current_, "compress_memory_bytes") > 0) {
    add("compression",
        rate({"compress_seconds", "compress_expand_seconds", "compress_train_seconds"}),
        format_share, " CPU");
  }
  return rows;
}

std::string Dashboard::gauges() const {
  std::string rows;
  const auto used = figure(current_, "bytes");
  const auto limit = figure(current_, "limit_maxbytes");
  if (const auto share = share_of(used, limit)) {
    rows += gauge("memory", *share, format_bytes(*used) + " of " + format_bytes(*limit));
  }
  const auto on_disk = figure(current_, "extstore_bytes_used");
  const auto disk = figure(current_, "extstore_limit_maxbytes");
  if (const auto share = share_of(on_disk, disk)) {
    const bool has_failed = figure(current_, "extstore_failed") > 0;
    rows += gauge("disk", *share,
                  has_failed ? "failed" : format_bytes(*on_disk) + " of " + format_bytes(*disk));
  }
  if (figure(current_, "compress_memory_bytes") > 0) {
    rows +=
        gauge("compressed", figure(current_, "compress_share").value_or(0),
              fmt::format("{:.2f} to 1, {} saved", figure(current_, "compress_ratio").value_or(1),
                          format_bytes(figure(current_, "compress_saved_bytes").value_or(0))));
  }
  const auto rule = current_.find("eviction_rule");
  if (const auto share = figure(current_, "eviction_share"); share && rule != current_.end()) {
    std::string detail = client::escape(rule->second) + " rule";
    if (const auto idle = figure(current_, "evicted_time");
        idle && figure(current_, "evictions") > 0) {
      detail += ", last evicted after " + client::format_seconds(*idle) + " idle";
    }
    rows += row("eviction", fmt::format("share {:.2f}", *share), detail);
  }
  if (const auto load = figure(current_, "cuckoo_load_factor")) {
    const double resizing = figure(current_, "cuckoo_resizes_active").value_or(0);
    rows += gauge("table load", *load, resizing > 0 ? format_count(resizing) + " resizing" : "");
  }
  return rows;
}

std::string Dashboard::totals() const {
  constexpr std::array<std::pair<const char*, const char*>, 6> kTotals = {
      {{"items", "curr_items"},
       {"connections", "curr_connections"},
       {"resizes", "cuckoo_resizes"},
       {"reseeds", "cuckoo_reseeds"},
       {"kicks", "cuckoo_kicks"},
       {"longest path", "cuckoo_longest_path"}}};
  std::string rows;
  std::size_t shown = 0;
  for (const auto& [label, name] : kTotals) {
    const auto total = figure(current_, name);
    if (!total) continue;
    if (shown != 0) rows += shown % 3 == 0 ? "\n" : "  ";
    // The first of three columns lines up with the rows above, and all fit in 80.
    rows += fmt::format("{:<12}{:>{}}", label, format_count(*total), shown++ % 3 == 0 ? 14 : 13);
  }
  return rows + '\n';
}

std::string Dashboard::leading_keys(std::string_view label, std::string_view measure,
                                    std::string (*format)(double)) const {
  constexpr int kKeysShown = 3;
  std::string rows;
  for (int rank = 1; rank <= kKeysShown; ++rank) {
    const std::string prefix = fmt::format("{}_{}_", measure, rank);
    const auto key = current_.find(prefix + "key");
    const auto rate = figure(current_, prefix + "per_second");
    const auto share = figure(current_, prefix + "share");
    if (key == current_.end() || !rate || !share) break;
    rows += row(rank == 1 ? label : "", format(*rate) + "/s",
                fmt::format("{:>6}  {}", format_share(*share), client::escape(key->second)));
  }
  return rows;
}

}  // namespace cuckood::cli
