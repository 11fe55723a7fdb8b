#pragma once

#include <string>
#include <vector>

#include "client/library/connection.hpp"

namespace cuckood::cli {

// The first `mg` of a stale item wins the right to refill it, the token W, and nothing else tells
// that an item is stale. A tool refills nothing, so it gives the right back for the next client.
class Claims {
 public:
  // For each reply to an `mg`, which must have had the flag `c`.
  void note(std::string_view key, const client::Reply& reply);
  // No other request may be waiting for its reply. Throws client::Failure.
  void give_back(client::detail::Connection& server);

 private:
  struct Claim {
    std::string key;
    std::uint64_t cas;
  };
  std::vector<Claim> won_;
};

}  // namespace cuckood::cli
