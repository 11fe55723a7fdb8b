#pragma once

#include "server/config/options.hpp"
#include "server/handover/meeting.hpp"

namespace cuckood::server {

// A server that has agreed to hand over to this one. It goes on as usual until it is asked to
// switch.
struct Predecessor {
  Offer offer;
  Links links;
  std::chrono::steady_clock::duration round_trip{};
  bool is_on_this_host = false;
};

// The successor's side of a meeting, with the server that --take-over names. It waits while that
// one is in another handover. Returns nothing if nobody answers there, and throws StartError if
// somebody does but will not hand over. `key` is empty if there is none.
[[nodiscard]] std::optional<Predecessor> visit_predecessor(const Options& options,
                                                           const std::string& key);

enum class Destination : std::uint8_t { kThisServer, kAnotherServer, kNobody };
// Where the address of --take-over leads. A server that relays for this one counts as this one.
// It blocks for a few seconds at most.
[[nodiscard]] Destination find_destination(const Options& options, std::string_view own_answer);

}  // namespace cuckood::server
