#include "server/report/metrics_page.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "protocol/model/command.hpp"
#include "server/report/stats.hpp"

namespace cuckood::server {
namespace {

std::string heading(store::Metric metric, std::string_view type) {
  return fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", metric.name, metric.help, type);
}

std::string series_of(StatList stats) {
  // The series of one name must stand together.
  std::ranges::stable_sort(stats, {}, [](const Stat& stat) { return stat.metric.name; });
  std::string text;
  std::string_view last_name;
  for (const Stat& stat : stats) {
    const std::string_view name = stat.metric.name;
    std::string labels{stat.metric.labels};
    if (!stat.tenant.empty())
      labels += fmt::format("{}tenant={:?}", labels.empty() ? "" : ",", stat.tenant);
    if (std::exchange(last_name, name) != name) {
      text += heading(stat.metric, name.ends_with("_total") ? "counter" : "gauge");
    }
    text += labels.empty() ? fmt::format("{} {}\n", name, stat.value_text())
                           : fmt::format("{}{{{}}} {}\n", name, labels, stat.value_text());
  }
  return text;
}

std::string histogram_series(const ServiceTimes& times) {
  constexpr store::Metric kMetric{"cuckood_service_time_seconds",
                                  "Time from reading a command to answering it."};
  std::string text = heading(kMetric, "histogram");
  std::uint64_t commands = 0;
  for (std::size_t bucket = 0; bucket < times.commands.size(); ++bucket) {
    commands += times.commands[bucket];
    const std::string bound =
        bucket < kServiceTimeBounds.size()
            ? fmt::to_string(std::chrono::duration<double>{kServiceTimeBounds[bucket]}.count())
            : "+Inf";
    text += fmt::format("{}_bucket{{le=\"{}\"}} {}\n", kMetric.name, bound, commands);
  }
  return text + fmt::format("{0}_sum {1}\n{0}_count {2}\n", kMetric.name, times.total_seconds.get(),
                            commands);
}

}  // namespace

// cmd_set less the three CAS outcomes, which it includes.
// The four counts are not of one instant, so their difference can dip while CAS commands run.
// Prometheus would take a dip for a restart, and count every set so far a second time.
std::int64_t MetricsPage::count_plain_sets() {
  const std::uint64_t resets = service_.counts.resets();
  if (std::exchange(resets_seen_, resets) != resets) most_plain_sets_ = 0;
  const Totals totals = service_.counts.totals();
  const auto sets = static_cast<std::int64_t>(totals["cmd_set"] - totals["cas_hits"] -
                                              totals["cas_misses"] - totals["cas_badval"]);
  most_plain_sets_ = std::max(most_plain_sets_, sets);
  return most_plain_sets_;
}

std::string MetricsPage::render() {
  const std::string spoken = fmt::format("version={:?}", protocol::kProtocolVersion);
  const std::string own = fmt::format("version={:?}", kVersion);
  StatList stats = stats_with_metrics(service_, service_.store.now());
  const auto add = [&](std::uint64_t value, store::Metric metric) {
    stats.push_back({"", value, metric});
  };
  add(1, {"memcached_up", "Always 1: a server that is down gives no page."});
  add(1, {"memcached_version", "The memcached whose protocol is spoken.", spoken});
  add(1, {"cuckood_build_info", "The version of cuckood.", own});
  add(count_plain_sets(), command_metric(R"(command="set",status="hit")"));
  return series_of(std::move(stats)) + histogram_series(service_.counts.service_times());
}

}  // namespace cuckood::server
