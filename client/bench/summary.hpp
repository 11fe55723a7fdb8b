// The results in words and tables, for the terminal and the HTML page alike.
#pragma once

#include <string>
#include <vector>

#include "client/bench/experiment.hpp"
#include "client/terminal/table.hpp"

namespace cuckood::bench {

// A line on the load and a line on the workload.
std::vector<std::string> describe(const Settings& settings);

// A row for each server.
client::Table summary_table(const std::vector<ServerResult>& results);

// A row for each round or step of a sweep; empty if each server ran once.
client::Table runs_table(const Settings& settings, const std::vector<ServerResult>& results);

// Verdicts, failures and warnings, a sentence each.
std::vector<std::string> findings(const Settings& settings,
                                  const std::vector<ServerResult>& results);

// What to do if cuckoo-bench itself was the bottleneck.
std::string bottleneck_advice(const Settings& settings, const Measurement& measurement);

// Starts with PASS, FAIL or INCONCLUSIVE, and says why.
std::string conclusion(const Settings& settings, const std::vector<ServerResult>& results);

std::string text_report(const Settings& settings, const std::vector<ServerResult>& results);

}  // namespace cuckood::bench
