#include "client/cli/dashboard.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "client/cli/handover.hpp"
#include "client/library/text.hpp"
#include "client/terminal/server_title.hpp"
#include "client/terminal/table.hpp"

namespace cuckood::cli {
namespace {

using client::format_bytes;
using client::format_count;
using client::format_share;

constexpr std::size_t kHistoryColumns = 48;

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
  return row(label, format_share(share),
             client::bar_of(share) + (detail.empty() ? "" : "  " + detail));
}

std::optional<double> share_of(std::optional<double> part, std::optional<double> whole) {
  return part && whole > 0 ? std::optional{*part / *whole} : std::nullopt;
}

}  // namespace

void Dashboard::take(Statistics reading, client::Nanos time) {
  previous_ = std::exchange(current_, std::move(reading));
  seconds_between_ = client::to_seconds(time - std::exchange(read_at_, time));
}

std::vector<std::string> Dashboard::row_headings() {
  return {"server", "gets/s", "sets/s", "hits", "evicted/s", "memory", "items", "conns", "CPU"};
}

std::vector<std::string> Dashboard::next_row(Statistics reading, client::Nanos time) {
  take(std::move(reading), time);
  const auto cell = [](std::optional<double> value, std::string (*format)(double)) {
    return value ? format(*value) : "-";
  };
  using client::format_short;
  return {
      address_,
      cell(rate({"cmd_get"}), format_short),
      cell(rate({"cmd_set"}), format_short),
      cell(hit_ratio(), format_share),
      cell(rate({"evictions"}), format_short),
      cell(share_of(figure(current_, "bytes"), figure(current_, "limit_maxbytes")), format_share),
      cell(figure(current_, "curr_items"), format_short),
      cell(figure(current_, "curr_connections"), format_count),
      cell(rate({"rusage_user", "rusage_system"}), format_share)};
}

std::string Dashboard::next_screen(Statistics reading, client::Nanos time) {
  take(std::move(reading), time);
  const std::string heading =
      fmt::format("{} at {}, up {}\n\n", client::server_title(current_), address_,
                  client::format_seconds(figure(current_, "uptime").value_or(0)));
  const std::string handover = handover_summary(current_);
  return heading + (handover.empty() ? "" : fmt::format("{:<12}{}\n", "handover", handover)) +
         traffic() + gauges() + curve() + prefixes() + totals() +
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

std::optional<double> Dashboard::rate(std::initializer_list<const char*> names) const {
  return share_of(growth(names), seconds_between_);
}

std::optional<double> Dashboard::hit_ratio() const {
  return share_of(growth({"get_hits"}), growth({"get_hits", "get_misses"}));
}

std::string Dashboard::curve() const {
  const auto status = current_.find("curve_status");
  if (status == current_.end()) return "";
  if (status->second != "ok") return row("curve", "-", "too few reads so far");
  std::string points;
  for (const auto& [percent, factor] : {std::pair{25, "¼"}, {50, "½"}, {200, "2"}, {400, "4"}}) {
    const auto ratio = figure(current_, fmt::format("hit_ratio_{}", percent));
    points += fmt::format("{}× {}  ", factor, format_share(ratio.value_or(0)));
  }
  return row("curve", format_share(figure(current_, "hit_ratio_100").value_or(0)),
             points + "memory");
}

std::string Dashboard::prefixes() const {
  constexpr std::size_t kColumns = 64;
  constexpr std::size_t kMostNameColumns = 24;
  std::string groups;
  for (int rank = 1;; ++rank) {
    const std::string start = fmt::format("prefix_{}_", rank);
    const auto name = current_.find(start + "name");
    const auto share = share_of(figure(current_, start + "bytes"), figure(current_, "total_bytes"));
    if (name == current_.end() || !share) break;
    const std::string group = fmt::format(
        "  {} {:.0f}%", client::escape(name->second).substr(0, kMostNameColumns), *share * 100);
    if (groups.size() + group.size() > kColumns) break;
    groups += group;
  }
  return groups.empty() ? "" : fmt::format("{:<12}{}\n", "prefixes", groups);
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
  add("gets", rate({"cmd_get"}), format_count, "/s");
  add("sets", rate({"cmd_set"}), format_count, "/s");
  add("deletes", rate({"delete_hits", "delete_misses"}), format_count, "/s");
  add("evictions", rate({"evictions"}), format_count, "/s");
  add("hit ratio", hit_ratio(), format_share, "");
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
