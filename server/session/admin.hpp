#pragma once

#include <memory>

#include "server/session/listings.hpp"

namespace cuckood::server {

struct AdminOutcome {
  std::unique_ptr<Listing> rest_of_reply;
  bool closes = false;
};

// Runs a command that has no key, and writes its reply or the start of it.
[[nodiscard]] AdminOutcome run_admin(const protocol::Command& command, Service& service,
                                     ThreadCounts& counts, Output& output, store::Now now);

}  // namespace cuckood::server
