#pragma once

#include <functional>

#include "store/engine/engine.hpp"

namespace cuckood::store::snapshot {

using Visit = std::function<void(ItemView)>;

struct OfRank {
  Rank rank;
  const Ranks& of_unread;

  [[nodiscard]] bool includes(Queue queue, unsigned reads) const {
    return rank_of(of_unread[queue], reads) == rank;
  }
};

// Visits the live items of a rank, oldest first. No other thread may use the store meanwhile.
void for_each_item(Engine& engine, const OfRank& wanted, Now now, const Visit& visit);
// The same, but it gives their memory back to the system as it goes. Afterwards the store is good
// only for further calls of these two.
void take_each_item(Engine& engine, const OfRank& wanted, Now now, const Visit& visit);

}  // namespace cuckood::store::snapshot
