#include "client/bench/json_report.hpp"

#include "client/bench/summary.hpp"
#include "client/bench/verdict.hpp"
#include "client/terminal/command_line.hpp"
#include "client/terminal/json.hpp"

namespace cuckood::bench {
namespace {

namespace json = boost::json;

double to_micros(Nanos time) { return static_cast<double>(time.count()) / 1e3; }

json::value or_null(std::optional<double> number) {
  return number ? json::value(*number) : json::value();
}

json::value or_null(const std::string& text) {
  return text.empty() ? json::value() : json::value(text);
}

json::object percentiles(const Histogram& histogram) {
  const auto at = [&](double percent) {
    return histogram.count() > 0 ? json::value(to_micros(histogram.percentile(percent)))
                                 : json::value();
  };
  return {{"p50", at(50)}, {"p90", at(90)}, {"p99", at(99)}, {"p99.9", at(99.9)}, {"max", at(100)}};
}

json::object to_json(const Counts& counts) {
  return {
      {"operations", counts.operations()}, {"reads", counts.reads()}, {"hits", counts.hits},
      {"misses", counts.misses},           {"writes", counts.writes}, {"deletes", counts.deletes}};
}

json::object to_json(const Failures& failures) {
  return {{"total", failures.total()},
          {"errors", failures.errors},
          {"timeouts", failures.timeouts},
          {"lost", failures.lost},
          {"disconnects", failures.disconnects},
          {"wrong_values", failures.wrong_values},
          {"stale_values", failures.stale_values},
          {"first", or_null(failures.first)}};
}

json::object to_json(const Run& run) {
  const Measurement& measured = run.measurement;
  return {{"rate", or_null(run.rate)},
          {"seconds", client::to_seconds(measured.elapsed)},
          {"requests", measured.requests},
          {"requests_per_second", measured.per_second(measured.requests)},
          {"operations_per_second", measured.per_second(measured.counts.operations())},
          {"hit_ratio", or_null(measured.hit_ratio())},
          {"latency_us", percentiles(measured.timeline.total())},
          {"counts", to_json(measured.counts)},
          {"warmup_counts", to_json(measured.warmup_counts)},
          {"failures", to_json(measured.failures)},
          {"cut_short", or_null(measured.cut_short)},
          {"passed", run.kept_limit},
          {"server_cpu_ns_per_operation", or_null(measured.server_cpu_nanos_per_operation())},
          {"generator", json::object{{"bottleneck", measured.generator_was_bottleneck()},
                                     {"busy_share", measured.busy_share},
                                     {"idle_cores", or_null(measured.idle_cores)},
                                     {"send_lag_us", percentiles(measured.send_lag)}}}};
}

json::array to_json(const Timeline& timeline) {
  json::array intervals;
  Nanos start{0};
  for (const Timeline::Interval& interval : timeline.intervals()) {
    intervals.push_back(json::object{{"start_seconds", client::to_seconds(start)},
                                     {"requests_ended", interval.answered},
                                     {"requests_failed", interval.failed},
                                     {"hits", interval.hits},
                                     {"misses", interval.misses},
                                     {"latency_us", percentiles(interval.latency)}});
    start += timeline.interval_length();
  }
  return intervals;
}

json::object summary_of(const Settings& settings, const ServerResult& result) {
  json::object summary = to_json(result.summary);
  summary["server"] = result.name;
  summary["preloaded"] = result.preloaded;
  summary["verdict"] = name_of(verdict_on(settings, result));
  json::array nodes;
  for (std::size_t node = 0; node < result.nodes.size(); ++node)
    nodes.push_back(
        json::object{{"address", result.nodes[node]}, {"version", result.versions[node]}});
  summary["nodes"] = nodes;
  json::array outages;
  for (const Outage& outage : result.summary.measurement.outages) {
    outages.push_back(json::object{{"node", result.nodes[outage.node]},
                                   {"start_seconds", client::to_seconds(outage.start)},
                                   {"seconds", client::to_seconds(outage.end - outage.start)},
                                   {"ended", outage.has_ended}});
  }
  summary["outages"] = outages;
  return summary;
}

}  // namespace

std::string json_report(const Settings& settings, const std::vector<ServerResult>& results) {
  json::array servers;
  for (const ServerResult& result : results) {
    json::array runs;
    for (const Run& run : result.runs) runs.push_back(to_json(run));
    json::object server = summary_of(settings, result);
    server["runs"] = std::move(runs);
    server["timeline"] = to_json(result.summary.measurement.timeline);
    servers.push_back(std::move(server));
  }
  json::object report = summary_of(settings, results.front());
  report["verdict"] = name_of(verdict_on(settings, results));
  report["conclusion"] = conclusion(settings, results);
  report["date"] = settings.date;
  report["cuckoo_bench_version"] = client::kVersion;
  report["command"] = settings.command_line;
  report["servers"] = std::move(servers);
  return client::json_line(report);
}

}  // namespace cuckood::bench
