#pragma once

#include "client/bench/experiment.hpp"

namespace cuckood::bench {

// The first server's summary at the top level, and every server and run under "servers".
std::string json_report(const Settings& settings, const std::vector<ServerResult>& results);

}  // namespace cuckood::bench
