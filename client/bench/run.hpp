#pragma once

#include <string_view>

#include "client/bench/measurement.hpp"

namespace cuckood::bench {

// One run against one target, with a progress line if standard error is a terminal. An interrupt
// winds it down.
// Throws std::runtime_error if the server cannot be reached at the start.
Measurement run_load(const Target& target, const Workload& workload, const Pace& pace,
                     std::string_view activity);

}  // namespace cuckood::bench
