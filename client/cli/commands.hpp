#pragma once

#include <iostream>

#include "client/cli/arguments.hpp"
#include "client/library/text.hpp"

// What the commands have in common. They throw for a mistake in their arguments.

namespace cuckood::cli {

enum ExitStatus { kDone = 0, kMiss = 1, kBadUsage = 2, kFailed = 3 };

inline ExitStatus complain(ExitStatus status, const std::string& message) {
  std::cerr << "cuckoo-cli: " + message + '\n';
  return status;
}

// Complains too, unless it is kDone.
inline ExitStatus status_of(const client::Outcome& outcome, const Node& node,
                            std::string_view key = {}) {
  if (outcome) return kDone;
  if (outcome.status == client::Status::kNotFound)
    return complain(kMiss, "no such key: " + client::escape(key));
  if (outcome.status == client::Status::kInvalidArgument)
    return complain(kBadUsage, outcome.message);
  const bool is_unknown = outcome.message.ends_with("\"ERROR\"");
  return complain(kFailed, client::escape(node.address) + ": " +
                               (outcome.failed() ? outcome.message : "not stored") +
                               (is_unknown ? ", so it does not know this request" : ""));
}

// Returns nothing if the command is not one of its own.
std::optional<ExitStatus> run_on_each_node(const Arguments& arguments);
ExitStatus run_on_items(const Arguments& arguments);
ExitStatus run_top(const Arguments& arguments);
ExitStatus run_watch(const Arguments& arguments);
ExitStatus run_record(const Arguments& arguments);
ExitStatus run_move(const Arguments& arguments);
ExitStatus run_copy(const Arguments& arguments);

// A key as it is listed, in a form that the commands on items take back.
std::string listed_form(std::string_view key);

}  // namespace cuckood::cli
