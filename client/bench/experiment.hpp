#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/bench/measurement.hpp"

namespace cuckood::bench {

struct Run {
  std::optional<double> rate;  // Asked for; none in a closed loop.
  Measurement measurement;
  bool kept_limit = true;  // It was clean, and kept --max-p99 and --min-hit-ratio.
};

struct ServerResult {
  std::string name;
  std::vector<std::string> nodes;     // Their addresses, escaped,
  std::vector<std::string> versions;  // and what they say that they are, if a file will show it.
  std::uint64_t preloaded = 0;
  std::vector<Run> runs;  // In the order run.
  // All the rounds together. In a sweep, the fastest run that kept the limit, or else the slowest.
  Run summary;
};

// Preloads the servers and then runs the rounds or the sweep, with the servers taking turns.
// Throws std::runtime_error if a server cannot be reached or preloaded at the start.
std::vector<ServerResult> run_experiment(const Settings& settings);

}  // namespace cuckood::bench
