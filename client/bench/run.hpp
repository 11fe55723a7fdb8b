#pragma once

#include <string_view>

#include "client/bench/measurement.hpp"

namespace cuckood::bench {

// From now on the first SIGINT or SIGTERM winds down the run, and a second ends the program.
void stop_runs_on_signal();

// One run against one server, with a progress line if standard error is a terminal.
// Throws std::runtime_error if the server cannot be reached at the start.
Measurement run_load(const Target& target, const Workload& workload, const Pace& pace,
                     std::string_view activity);

}  // namespace cuckood::bench
