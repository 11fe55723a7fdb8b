#include "client/bench/summary.hpp"

#include <fmt/format.h>

#include <array>
#include <ranges>

#include "client/bench/verdict.hpp"

namespace cuckood::bench {
namespace {

using client::format_count;
using client::format_share;
using client::format_time;
using Row = std::vector<std::string>;

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(static_cast<double>(count)), noun,
                     count == 1 ? "" : "s");
}

std::string describe_pace(const Settings& settings) {
  const Pace& pace = settings.pace;
  std::string text = fmt::format("Closed loop, {} deep", pace.pipeline);
  if (!pace.closed_loop) {
    text =
        fmt::format("{} {} requests/s, {} arrivals", settings.sweep ? "Sweep from" : "Open loop at",
                    format_count(pace.rate), pace.poisson ? "Poisson" : "even");
    if (pace.burst > 1) text += fmt::format(" in bursts of {}", pace.burst);
  }
  text += fmt::format(", {}, {}, ", counted(pace.connections, "connection"),
                      counted(pace.threads, "thread"));
  if (settings.rounds > 1) text += fmt::format("{} rounds of ", settings.rounds);
  return text + (pace.requests ? counted(*pace.requests, "request") : format_time(*pace.duration));
}

std::string describe_keys(const Workload& workload) {
  const std::string keys = counted(workload.keys, "key");
  switch (workload.distribution) {
    case Distribution::kUniform:
      return keys + " (uniform)";
    case Distribution::kZipf:
      return fmt::format("{} (Zipf {})", keys, workload.zipf_exponent);
    case Distribution::kSequential:
      return keys + " (in order)";
    case Distribution::kNew:
      break;
  }
  return "Ever-new keys";
}

std::string describe_values(const Workload& workload) {
  if (workload.values) {
    return fmt::format("{} given values of {} bytes on average",
                       format_count(static_cast<double>(workload.values->count())),
                       format_count(workload.values->mean_bytes()));
  }
  if (!workload.weighted_sizes.empty())
    return fmt::format("values of {} weighted sizes up to {} bytes", workload.weighted_sizes.size(),
                       format_count(workload.max_value_bytes));
  std::string sizes = format_count(workload.min_value_bytes);
  if (workload.max_value_bytes > workload.min_value_bytes) {
    sizes += " to " + format_count(workload.max_value_bytes);
  }
  return "values of " + sizes + " bytes";
}

std::string describe_workload(const Workload& workload) {
  std::string text = workload.pattern.empty() ? "Trace replay" : "The pattern " + workload.pattern;
  if (!workload.trace) {
    text = fmt::format("{}, {}, {:g}% writes", describe_keys(workload), describe_values(workload),
                       workload.write_share * 100);
  }
  if (workload.one_time_share > 0)
    text += fmt::format(", {:g}% one-time keys", workload.one_time_share * 100);
  if (workload.keys_per_read > 1) text += fmt::format(", {} keys a read", workload.keys_per_read);
  if (workload.look_aside) text += ", look-aside";
  if (workload.verify) text += ", verified";
  constexpr std::array kProtocols = {"text protocol", "text protocol with gets", "meta protocol",
                                     "binary protocol"};
  return text + ", " + kProtocols[static_cast<std::size_t>(workload.protocol)];
}

Row with_headings(Row row) {
  row.insert(row.end(), {"requests/s", "hits", "p50", "p90", "p99", "p99.9", "max", "failed"});
  return row;
}

Row with_figures(Row row, const Measurement& measurement) {
  row.push_back(format_count(measurement.per_second(measurement.requests)));
  const auto hit_ratio = measurement.hit_ratio();
  row.push_back(hit_ratio ? format_share(*hit_ratio) : "-");
  const Histogram latency = measurement.timeline.total();
  for (const double percent : {50.0, 90.0, 99.0, 99.9, 100.0}) {
    row.push_back(latency.count() > 0 ? format_time(latency.percentile(percent)) : "-");
  }
  row.push_back(format_count(static_cast<double>(measurement.failures.total())));
  return row;
}

std::string describe_p99(const Settings& settings, const Run& summary) {
  const std::string limit = format_time(*settings.max_p99);
  // A sweep that lacks hits fails at every rate, whatever its p99.
  if (settings.sweep && !has_too_few_hits(settings, summary.measurement)) {
    return fmt::format(
        fmt::runtime(summary.kept_limit ? "keeps p99 within {} up to {} requests/s."
                                        : "misses a p99 of {} even at {} requests/s."),
        limit, format_count(*summary.rate));
  }
  const Nanos p99 = summary.measurement.p99();
  if (summary.measurement.requests == 0) return "no request was answered, so there is no p99.";
  return fmt::format("p99 of {} is {} the limit of {}.", format_time(p99),
                     p99 <= *settings.max_p99 ? "within" : "over", limit);
}

std::string describe_failures(const Failures& failures) {
  return fmt::format(
      "{}, {}, {} ({} lost), {} ({} stale). The first: {}.", counted(failures.errors, "error"),
      counted(failures.timeouts, "timeout"), counted(failures.disconnects, "dropped connection"),
      counted(failures.lost, "request"), counted(failures.wrong_values, "wrong value"),
      failures.stale_values, failures.first);
}

std::string describe_bottleneck(const Run& run) {
  const Measurement& measurement = run.measurement;
  std::string text = "cuckoo-bench itself was the bottleneck";
  if (run.rate) text += fmt::format(" at {} requests/s", format_count(*run.rate));
  text += fmt::format(": it was busy {:.0f}% of the time", measurement.busy_share * 100);
  if (run.rate) {
    text += fmt::format(" and sent 1% of requests over {} late",
                        format_time(measurement.send_lag.percentile(99)));
  }
  return text + '.';
}

std::string describe_hits(const Settings& settings, const Measurement& measurement) {
  const auto ratio = measurement.hit_ratio();
  if (!ratio) return "no read was answered, so there is no hit ratio.";
  return fmt::format("the hit ratio of {:.2f}% is {} the limit of {:g}%.", *ratio * 100,
                     has_too_few_hits(settings, measurement) ? "under" : "not under",
                     *settings.min_hit_ratio * 100);
}

std::string describe_outages(const ServerResult& result) {
  constexpr std::size_t kMostNamed = 5;
  const std::vector<Outage>& outages = result.summary.measurement.outages;
  std::string text;
  for (const Outage& outage : outages | std::views::take(kMostNamed)) {
    text += fmt::format(
        "{}{}was down for {}, from {:.1f} s to {}", text.empty() ? "" : "; ",
        result.nodes.size() > 1 ? result.nodes[outage.node] + ' ' : "",
        format_time(outage.end - outage.start), client::to_seconds(outage.start),
        outage.has_ended ? fmt::format("{:.1f} s", client::to_seconds(outage.end)) : "the end");
    if (result.runs.size() > 1) text += " of a round";
  }
  if (outages.size() > kMostNamed)
    text += "; and " + counted(outages.size() - kMostNamed, "more time");
  return text + '.';
}

std::string reason_to_fail(const Settings& settings, const ServerResult& result) {
  const Measurement& summary = result.summary.measurement;
  if (has_failures(settings, result)) {
    if (!summary.outages.empty())
      return result.nodes[summary.outages.front().node] + " had an outage.";
    const bool only_stopped =
        summary.failures.total() == 0 && !result.runs.back().measurement.cut_short.empty();
    return result.name + (only_stopped ? ": the run stopped early." : ": requests failed.");
  }
  return result.name + ": " +
         (has_too_few_hits(settings, summary) ? describe_hits(settings, summary)
                                              : describe_p99(settings, result.summary));
}

}  // namespace

std::vector<std::string> describe(const Settings& settings) {
  return {describe_pace(settings), describe_workload(settings.workload)};
}

client::Table summary_table(const std::vector<ServerResult>& results) {
  client::Table table = {with_headings({"server"})};
  for (const ServerResult& result : results) {
    table.push_back(with_figures({result.name}, result.summary.measurement));
  }
  return table;
}

client::Table runs_table(const Settings& settings, const std::vector<ServerResult>& results) {
  if (!settings.sweep && settings.rounds == 1) return {};
  client::Table table = {with_headings({"server", settings.sweep ? "rate" : "round"})};
  for (const ServerResult& result : results) {
    std::vector<const Run*> runs;
    runs.reserve(result.runs.size());
    for (const Run& run : result.runs) runs.push_back(&run);
    // Runs at one rate stay in the order run, which is that of their addresses.
    std::ranges::sort(runs, {}, [](const Run* run) { return std::pair{run->rate, run}; });
    double round = 0;
    for (const Run* run : runs) {
      table.push_back(with_figures(
          {result.name, format_count(settings.sweep ? *run->rate : ++round)}, run->measurement));
    }
  }
  return table;
}

std::vector<std::string> findings(const Settings& settings,
                                  const std::vector<ServerResult>& results) {
  std::vector<std::string> sentences;
  for (const ServerResult& result : results) {
    const auto say = [&](const std::string& text) {
      sentences.push_back(result.name + ": " + text);
    };
    const Measurement& summary = result.summary.measurement;
    if (settings.max_p99) say(describe_p99(settings, result.summary));
    if (settings.min_hit_ratio) say(describe_hits(settings, summary));
    if (!summary.outages.empty()) say(describe_outages(result));
    if (settings.workload.keys_per_read > 1) {
      say(format_count(summary.per_second(summary.counts.operations())) + " keys/s.");
    }
    if (const auto nanos = summary.server_cpu_nanos_per_operation()) {
      say(format_time(Nanos{static_cast<std::int64_t>(*nanos)}) + " of server CPU an operation.");
    }
    Failures failures;
    for (const Run& run : result.runs) failures.merge(run.measurement.failures);
    if (failures.total() > 0) say(describe_failures(failures));
    if (const std::string& reason = result.runs.back().measurement.cut_short; !reason.empty()) {
      say("stopped early: " + reason + ".");
    }
    if (const Run& run = limiting_run(settings, result);
        run.measurement.generator_was_bottleneck()) {
      say(describe_bottleneck(run));
    }
  }
  return sentences;
}

std::string bottleneck_advice(const Settings& settings, const Measurement& measurement) {
  const Pace& pace = settings.pace;
  const std::string less = pace.closed_loop ? "" : ", or lower --rate";
  if (measurement.idle_cores < 0.75)
    return "No core was free: run it on cores or a machine of its own" + less + '.';
  // Threads that mostly wait gain nothing from company.
  if (measurement.busy_share < 0.5)
    return "It was kept waiting for a core: pin it to one that nothing else uses.";
  return pace.threads < pace.connections ? "A core was free: raise --threads."
                                         : "A core was free: raise --connections and --threads.";
}

std::string conclusion(const Settings& settings, const std::vector<ServerResult>& results) {
  const Verdict verdict = verdict_on(settings, results);
  if (verdict == Verdict::kPass) {
    return settings.max_p99 || settings.min_hit_ratio ? "PASS: the limits were kept."
                                                      : "PASS: no request failed.";
  }
  const ServerResult& worst = *std::ranges::find(
      results, verdict, [&](const ServerResult& result) { return verdict_on(settings, result); });
  if (verdict == Verdict::kFail) return "FAIL: " + reason_to_fail(settings, worst);
  return "INCONCLUSIVE: cuckoo-bench itself was the bottleneck. " +
         bottleneck_advice(settings, limiting_run(settings, worst).measurement);
}

std::string text_report(const Settings& settings, const std::vector<ServerResult>& results) {
  const auto lines = [](const std::vector<std::string>& sentences) {
    std::string text;
    for (const std::string& sentence : sentences) text += sentence + '\n';
    return text;
  };
  std::string report = lines(describe(settings));
  for (const std::string& part :
       {client::format_table(runs_table(settings, results)),
        client::format_table(summary_table(results)), lines(findings(settings, results)),
        conclusion(settings, results) + '\n'}) {
    if (!part.empty()) report += '\n' + part;
  }
  return report;
}

}  // namespace cuckood::bench
