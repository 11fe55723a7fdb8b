#include "client/bench/html_report.hpp"

#include <fmt/format.h>

#include <cmath>

#include "client/bench/plot.hpp"
#include "client/bench/summary.hpp"
#include "client/bench/verdict.hpp"
#include "client/terminal/command_line.hpp"

namespace cuckood::bench {
namespace {

using Results = std::vector<ServerResult>;

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>cuckoo-bench report</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2630; background: #fff;
       max-width: 880px; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.6rem; margin-bottom: .4rem; }
h2 { font-size: 1.1rem; margin: 2rem 0 .2rem; }
p { margin: .2rem 0; color: #56616d; }
.scroll { overflow-x: auto; margin: 1rem 0; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { padding: .35rem .6rem; text-align: right; white-space: nowrap;
         border-bottom: 1px solid #e4e7eb; }
th { color: #56616d; font-weight: 600; border-bottom-color: #aab2bb; }
th:first-child, td:first-child { text-align: left; }
.finding { color: inherit; background: #f3f6f9; border-left: 3px solid #0072b2;
           padding: .4rem .7rem; margin: .4rem 0; }
.verdict { color: #fff; font-weight: 600; padding: .6rem .8rem; margin: .6rem 0 1rem; }
.pass { background: #1b7a43; } .fail { background: #c62828; } .inconclusive { background: #8a6100; }
svg { margin-top: .6rem; }
code { font-size: 13px; overflow-wrap: anywhere; }
</style>
<h1>cuckoo-bench report</h1>
)";

Axis latency_axis(std::string title) {
  return {std::move(title),
          [](double nanos) { return client::format_time(Nanos{std::llround(nanos)}); }, true};
}

Axis time_axis() {
  return {"time into the run", [](double seconds) { return fmt::format("{:g} s", seconds); }};
}

Axis throughput_axis() { return {"requests a second", client::format_short}; }

double plotted(Nanos latency) { return std::max(1.0, static_cast<double>(latency.count())); }

std::string html_table(const client::Table& table) {
  std::string html = "<div class=scroll><table>\n";
  for (const auto& row : table) {
    html += "<tr>";
    for (const std::string& cell : row) {
      html +=
          fmt::format("<{0}>{1}</{0}>", &row == &table.front() ? "th" : "td", escape_markup(cell));
    }
    html += "</tr>\n";
  }
  return html + "</table></div>\n";
}

std::string section(std::string_view title, std::string_view caption, const std::string& body) {
  return fmt::format("<h2>{}</h2>\n<p>{}</p>\n{}", title, caption, body);
}

// The axis counts nines: 1 is p90, 2 is p99.
std::string percentile_plot(const Results& results) {
  constexpr double kStepsPerNine = 20;
  const auto percent_at = [](double nines) { return 100 - 100 * std::pow(10, -nines); };
  std::vector<Series> lines;
  for (const ServerResult& result : results) {
    const Histogram latency = result.summary.measurement.timeline.total();
    Series line{result.name, lines.size()};
    // It ends where fewer than one request would lie beyond.
    const double most_nines = std::floor(std::log10(static_cast<double>(latency.count())));
    for (int step = 0; step <= most_nines * kStepsPerNine; ++step) {
      const double nines = step / kStepsPerNine;
      line.points.push_back({nines, plotted(latency.percentile(percent_at(nines)))});
    }
    lines.push_back(std::move(line));
  }
  const auto label = [](double nines) {
    return fmt::format("{:.12g}%", 100 - 100 * std::pow(10, -nines));
  };
  return line_plot({"percentile", label, false, 1}, latency_axis("latency"), lines);
}

struct TimeSeries {
  std::vector<Series> latency;
  std::vector<Series> throughput;
  std::vector<Series> errors;
  std::vector<Series> hit_ratio;
  std::vector<Band> outages;
  double seconds = 0;
};

void add_over_time(TimeSeries& lines, const ServerResult& result, double rounds) {
  const Measurement& measured = result.summary.measurement;
  const double length = client::to_seconds(measured.timeline.interval_length());
  const double seconds = client::to_seconds(measured.elapsed) / rounds;
  const Series blank{.name = result.name, .colour = lines.throughput.size()};
  Series p99 = blank, p50 = blank, throughput = blank, errors = blank, hit_ratio = blank;
  p99.name += " p99";
  p50.name += " p50";
  p50.dashed = true;
  // At a low rate, intervals are empty with nothing wrong.
  if (!measured.outages.empty())
    p99.longest_step = p50.longest_step = hit_ratio.longest_step = 1.5 * length;

  for (double start = 0;
       const auto& [latency, ended, failed, hits, misses] : measured.timeline.intervals()) {
    const double middle = std::min(start + length / 2, seconds);
    if (latency.count() > 0) {
      p99.points.push_back({middle, plotted(latency.percentile(99))});
      p50.points.push_back({middle, plotted(latency.percentile(50))});
    }
    if (hits + misses > 0)
      hit_ratio.points.push_back(
          {middle, static_cast<double>(hits) / static_cast<double>(hits + misses)});
    errors.points.push_back({middle, static_cast<double>(failed) / length / rounds});
    // The last interval is only partly in the run, and would look like a collapse.
    start += length;
    if (start <= seconds + 1e-9)
      throughput.points.push_back({middle, static_cast<double>(ended - failed) / length / rounds});
  }
  lines.latency.insert(lines.latency.end(), {p99, p50});
  lines.throughput.push_back(throughput);
  lines.errors.push_back(errors);
  lines.hit_ratio.push_back(hit_ratio);
  lines.seconds = std::max(lines.seconds, seconds);
  for (const Outage& outage : measured.outages) {
    lines.outages.push_back({client::to_seconds(outage.start), client::to_seconds(outage.end),
                             result.nodes[outage.node] + " was down"});
  }
}

std::string sections_over_time(const Settings& settings, const Results& results) {
  TimeSeries lines;
  for (const ServerResult& result : results)
    add_over_time(lines, result, settings.sweep ? 1 : static_cast<double>(result.runs.size()));
  Axis time = time_axis();
  time.reach = lines.seconds * 0.99;
  const auto plot = [&](const Axis& y, const std::vector<Series>& series) {
    return line_plot(time, y, series, lines.outages);
  };
  const auto percent = [](double share) { return fmt::format("{:.0f}%", share * 100); };
  return section("Throughput over time", "Requests that were answered, by when they ended.",
                 plot(throughput_axis(), lines.throughput)) +
         section("Errors over time", "Requests that were refused, lost or timed out.",
                 plot({.title = "failures a second", .label = client::format_short, .reach = 8},
                      lines.errors)) +
         section("Hit ratio over time", "Of the reads that were answered.",
                 plot({.title = "hit ratio", .label = percent, .reach = 1}, lines.hit_ratio)) +
         section("Latency over time",
                 "By when requests were due. Those for a node that was down are left out.",
                 plot(latency_axis("latency"), lines.latency));
}

std::string provenance(const Settings& settings, const Results& results) {
  std::string text = fmt::format("{}, cuckoo-bench {}", settings.date, client::kVersion);
  for (const ServerResult& result : results) {
    for (std::size_t node = 0; node < result.nodes.size(); ++node)
      text += fmt::format("; {} is {}", result.nodes[node], result.versions[node]);
  }
  return "<p>" + escape_markup(text) + "</p>\n<p><code>" + escape_markup(settings.command_line) +
         "</code></p>\n";
}

std::string sweep_plot(const Settings& settings, const Results& results) {
  std::vector<Series> lines;
  double highest = 0;
  for (const ServerResult& result : results) {
    Series line{.name = result.name, .colour = lines.size(), .dotted_points = true};
    for (std::size_t index = 0; index < result.runs.size(); ++index) {
      const Measurement& measured = result.runs[index].measurement;
      const bool retried =
          index + 1 < result.runs.size() && result.runs[index + 1].rate == result.runs[index].rate;
      if (retried || measured.requests == 0) continue;
      line.points.push_back({measured.per_second(measured.requests), plotted(measured.p99())});
      highest = std::max(highest, line.points.back().x);
    }
    std::ranges::sort(line.points, {}, &Series::Point::x);
    lines.push_back(std::move(line));
  }
  const double limit = plotted(*settings.max_p99);
  constexpr std::size_t kGrey = 7;
  lines.push_back(
      {.name = "limit", .colour = kGrey, .dashed = true, .points = {{0, limit}, {highest, limit}}});
  return line_plot(throughput_axis(), latency_axis("p99 latency"), lines);
}

}  // namespace

std::string html_report(const Settings& settings, const Results& results) {
  std::string page{kHead};
  page += fmt::format("<p class='verdict {}'>{}</p>\n", name_of(verdict_on(settings, results)),
                      escape_markup(conclusion(settings, results)));
  page += provenance(settings, results);
  for (const std::string& line : describe(settings)) page += "<p>" + escape_markup(line) + "</p>\n";
  page += html_table(summary_table(results));
  for (const std::string& finding : findings(settings, results)) {
    page += "<p class=finding>" + escape_markup(finding) + "</p>\n";
  }
  if (settings.sweep) {
    page +=
        section("Latency against throughput",
                "A point for each rate tried. The plots below are of the run in the table above.",
                sweep_plot(settings, results));
  }
  page += sections_over_time(settings, results);
  page += section(
      "Latency by percentile",
      settings.pace.closed_loop
          ? "From when a request was sent. A closed loop sends nothing during a stall, so this "
            "understates the tail."
          : "From when a request was due, so time spent queuing behind a stall is included.",
      percentile_plot(results));
  if (const client::Table runs = runs_table(settings, results); !runs.empty()) {
    page += "<h2>Every run</h2>\n" + html_table(runs);
  }
  return page + "</html>\n";
}

}  // namespace cuckood::bench
