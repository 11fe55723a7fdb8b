#pragma once

#include <functional>

#include "store/engine/engine.hpp"

namespace cuckood::store::snapshot {

using Visit = std::function<void(ItemView)>;

// Visits the live items of a rank, oldest first. No other thread may use the store meanwhile.
void for_each_item(Engine& engine, Rank rank, Now now, const Visit& visit);
// The same, but it gives their memory back to the system as it goes. Afterwards the store is good
// only for further calls of these two.
void take_each_item(Engine& engine, Rank rank, Now now, const Visit& visit);

}  // namespace cuckood::store::snapshot
