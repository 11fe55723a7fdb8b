#pragma once

#include "client/bench/experiment.hpp"

namespace cuckood::bench {

// One page with no script and nothing to fetch.
std::string html_report(const Settings& settings, const std::vector<ServerResult>& results);

}  // namespace cuckood::bench
