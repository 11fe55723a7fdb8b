#include "client/bench/experiment.hpp"

#include <fmt/format.h>

#include <stdexcept>
#include <thread>
#include <utility>

#include "client/bench/rate_search.hpp"
#include "client/bench/run.hpp"
#include "client/bench/verdict.hpp"
#include "client/library/text.hpp"
#include "client/terminal/interrupt.hpp"
#include "client/terminal/server_title.hpp"

namespace cuckood::bench {
namespace {

std::uint64_t preload(const Target& target, const Settings& settings) {
  Workload workload = settings.workload;
  workload.distribution = Distribution::kSequential;
  workload.write_share = 1;
  workload.one_time_share = 0;
  workload.trace = workload.trace_preload;
  if (workload.trace) workload.keys = workload.trace->size();
  if (workload.keys == 0) return 0;
  constexpr std::uint32_t kConnectionsPerThread = 4;
  const Pace pace{.closed_loop = true,
                  .pipeline = 128,
                  .connections = std::min(settings.pace.connections,
                                          settings.pace.threads * kConnectionsPerThread),
                  .threads = settings.pace.threads,
                  .warmup = {},
                  .duration = std::nullopt,
                  .requests = workload.keys,
                  .timeout = settings.pace.timeout,
                  .max_outage = {}};
  const Measurement result = run_load(target, workload, pace, "preloading");
  if (!result.clean()) {
    throw std::runtime_error{fmt::format(
        "{}: the preload stored only {} of {} keys: {}", target.name, result.counts.writes,
        workload.keys, result.failures.first.empty() ? result.cut_short : result.failures.first)};
  }
  return result.counts.writes;
}

std::string version_of(const Node& node, const client::Security& security) {
  client::Client server{node.text, std::chrono::seconds{1}, security};
  if (const auto figures = server.stats()) return client::server_title(*figures);
  const auto version = server.version();  // A proxy may answer only this.
  return version ? "version " + client::escape(*version) : "unknown";
}

ServerResult prepare(const Target& target, const Settings& settings) {
  ServerResult result{target.name};
  const bool is_filed = !settings.json_path.empty() || !settings.html_path.empty();
  for (const Node& node : target.nodes) {
    result.nodes.push_back(client::escape(node.text));
    if (is_filed) result.versions.push_back(version_of(node, target.security));
  }
  if (settings.preload) result.preloaded = preload(target, settings);
  return result;
}

Run judge(const Settings& settings, std::optional<double> rate, Measurement measurement) {
  const bool within =
      !settings.max_p99 || (measurement.requests > 0 && measurement.p99() <= *settings.max_p99);
  const bool kept_limit = within && measurement.clean() && !has_too_few_hits(settings, measurement);
  return {rate, std::move(measurement), kept_limit};
}

// An outage may last from one run into the next.
void await_return(const Target& target, const Pace& pace) {
  const auto give_up_at = std::chrono::steady_clock::now() + pace.max_outage;
  for (const Node& node : target.nodes) {
    client::Client server{node.text, std::chrono::seconds{1}, target.security};
    while (server.version().status == client::Status::kUnreachable && !client::interrupted &&
           std::chrono::steady_clock::now() < give_up_at) {
      std::this_thread::sleep_for(std::chrono::milliseconds{50});
    }
  }
}

// Adds a run to `result`, and returns whether the experiment may go on.
bool run_once(const Settings& settings, const Target& target, double rate,
              const std::string& activity, ServerResult& result) {
  Workload workload = settings.workload;
  workload.run_number = result.runs.size();
  Pace pace = settings.pace;
  pace.rate = rate;
  if (!result.runs.empty() && !result.runs.back().measurement.outages.empty())
    await_return(target, pace);
  Measurement measurement;
  try {
    measurement = run_load(target, workload, pace, activity);
  } catch (const std::runtime_error& error) {
    if (result.runs.empty()) throw;
    measurement.cut_short = error.what();  // The earlier runs are still worth reporting.
  }
  result.runs.push_back(judge(settings, pace.closed_loop ? std::nullopt : std::optional{rate},
                              std::move(measurement)));
  return result.runs.back().measurement.cut_short.empty();
}

void run_rounds(const Settings& settings, std::vector<ServerResult>& results) {
  for (std::uint32_t round = 0; round < settings.rounds; ++round) {
    const std::string activity = fmt::format("round {} of {}", round + 1, settings.rounds);
    for (std::size_t turn = 0; turn < results.size(); ++turn) {
      // Each round starts with another server, so that none always follows the same one.
      const std::size_t index = (turn + round) % results.size();
      if (!run_once(settings, settings.targets[index], settings.pace.rate, activity,
                    results[index]))
        return;
    }
  }
}

void run_sweep(const Settings& settings, std::vector<ServerResult>& results) {
  std::vector<RateSearch> searches(
      results.size(), RateSearch{settings.pace.rate, kMaxRatePerThread * settings.pace.threads});
  for (bool searching = true; std::exchange(searching, false);) {
    for (std::size_t index = 0; index < results.size(); ++index) {
      const std::optional<double> rate = searches[index].next();
      if (!rate) continue;
      const std::string activity = fmt::format("trying {}/s", client::format_short(*rate));
      if (!run_once(settings, settings.targets[index], *rate, activity, results[index])) return;
      searches[index].report(results[index].runs.back().kept_limit);
      searching = true;
    }
  }
}

Run pool(const Settings& settings, const std::vector<Run>& runs) {
  Measurement pooled;
  for (const Run& run : runs) pooled.merge_consecutive(run.measurement);
  return judge(settings, runs.front().rate, std::move(pooled));
}

Run best_of_sweep(const std::vector<Run>& runs) {
  const auto merit = [](const Run& run) { return run.kept_limit ? *run.rate : -*run.rate; };
  return std::ranges::max(runs, {}, merit);
}

}  // namespace

std::vector<ServerResult> run_experiment(const Settings& settings) {
  std::vector<ServerResult> results;
  results.reserve(settings.targets.size());
  for (const Target& target : settings.targets) results.push_back(prepare(target, settings));
  settings.sweep ? run_sweep(settings, results) : run_rounds(settings, results);
  std::erase_if(results, [](const ServerResult& result) { return result.runs.empty(); });
  for (ServerResult& result : results) {
    result.summary = settings.sweep ? best_of_sweep(result.runs) : pool(settings, result.runs);
  }
  return results;
}

}  // namespace cuckood::bench
