#pragma once

#include "client/cli/arguments.hpp"

namespace cuckood::cli {

// Either returns false to stop.
struct Follower {
  std::function<bool(const client::WatchEvent&)> take;
  std::function<bool()> catch_up;  // Called while no events come.
};

// Also stops at an interrupt, or after --duration. It does without deletions if the server has to.
client::Outcome watch_until_end(const Node& node, const Arguments& arguments,
                                std::vector<std::string> kinds, const Follower& follower);

}  // namespace cuckood::cli
