#include "server/metrics/page.hpp"

#include <fmt/format.h>

#include <map>

#include "server/metrics/series.hpp"
#include "server/stats/figures.hpp"

namespace cuckood::server {
namespace {

using Values = std::map<std::string, std::string, std::less<>>;

Values read_figures(Service& service) {
  const store::Now now = service.store.now();
  Values values;
  for (const std::string_view group : {"", "items", "slabs"}) {
    const auto figures = figures_of_group(group, service, now);
    for (const Figure& figure : *figures) values.emplace(figure.name, figure.value);
  }
  return values;
}

std::string heading(Family family, std::string_view type) {
  return fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", family.name, family.help, type);
}

std::string sample(std::string_view name, std::string_view labels, std::string_view value) {
  return labels.empty() ? fmt::format("{} {}\n", name, value)
                        : fmt::format("{}{{{}}} {}\n", name, labels, value);
}

std::string version_series(Family family, std::string_view version) {
  return heading(family, "gauge") + sample(family.name, fmt::format("version={:?}", version), "1");
}

std::string identity_series(const Values& values) {
  constexpr Family kUp{"memcached_up", "Always 1: a server that is down gives no page."};
  return heading(kUp, "gauge") + sample(kUp.name, "", "1") +
         version_series({"memcached_version", "The memcached whose protocol is spoken."},
                        values.at("version")) +
         version_series({"cuckood_build_info", "The version of cuckood."},
                        values.at("cuckood_version"));
}

std::string figure_series(const Values& values) {
  std::string text;
  std::string_view last_name;
  for (const auto& [figure, family, labels] : kSeries) {
    const auto value = values.find(figure);
    if (value == values.end()) continue;
    if (std::exchange(last_name, family.name) != family.name) {
      text += heading(family, family.name.ends_with("_total") ? "counter" : "gauge");
    }
    text += sample(family.name, labels, value->second);
  }
  return text;
}

std::string histogram_series(const ServiceTimes& times) {
  constexpr Family kFamily{"cuckood_service_time_seconds",
                           "Time from reading a command to answering it."};
  std::string text = heading(kFamily, "histogram");
  std::uint64_t commands = 0;
  for (std::size_t bucket = 0; bucket < times.commands.size(); ++bucket) {
    commands += times.commands[bucket];
    const std::string bound =
        bucket < kServiceTimeBounds.size()
            ? fmt::to_string(std::chrono::duration<double>{kServiceTimeBounds[bucket]}.count())
            : "+Inf";
    text += fmt::format("{}_bucket{{le=\"{}\"}} {}\n", kFamily.name, bound, commands);
  }
  return text + fmt::format("{0}_sum {1}\n{0}_count {2}\n", kFamily.name, times.total_seconds.get(),
                            commands);
}

}  // namespace

// The four counts are not of one instant, so their difference can dip while CAS commands run.
// Prometheus would take a dip for a restart, and count every set so far a second time.
std::int64_t MetricsPage::count_plain_sets() {
  const std::uint64_t resets = service_.counters.resets();
  if (std::exchange(resets_seen_, resets) != resets) most_plain_sets_ = 0;
  const Totals totals = service_.counters.totals();
  const auto sets =
      static_cast<std::int64_t>(totals[Count::kSets] - totals[Count::kCasHits] -
                                totals[Count::kCasMisses] - totals[Count::kCasBadValue]);
  most_plain_sets_ = std::max(most_plain_sets_, sets);
  return most_plain_sets_;
}

std::string MetricsPage::render() {
  Values values = read_figures(service_);
  values.emplace(kPlainSets, std::to_string(count_plain_sets()));
  return identity_series(values) + figure_series(values) +
         histogram_series(service_.counters.service_times());
}

}  // namespace cuckood::server
