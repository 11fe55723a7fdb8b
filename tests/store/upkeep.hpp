#pragma once

#include "store/store.hpp"

// Background work, started and finished by hand.

namespace cuckood::store {

inline void begin_rebuild(Shard& shard, Rebuild kind) {
  const std::scoped_lock lock{shard.mutex};
  shard.index.begin_rebuild(kind);
  shard.settle();
}

inline void finish_upkeep(Store& store) {
  while (store.upkeep_step()) {
  }
}

}  // namespace cuckood::store
