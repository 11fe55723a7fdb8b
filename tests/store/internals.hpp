#pragma once

#include "store/store.hpp"

// The private side of a store, and its background work started and finished by hand.

namespace cuckood::store {

struct Internals {
  static Shard& shard(const Store& store, std::size_t number) { return *store.shards_[number]; }
  static PagePool& pool(Store& store) { return store.shared_.pool; }
  static void skip_stamps(Store& store, Stamp count) { store.shared_.pool.stamp_ += count; }
};

inline void begin_rebuild(Shard& shard, Rebuild kind) {
  const std::scoped_lock lock{shard.mutex};
  shard.index.begin_rebuild(kind);
  shard.settle();
}

inline void finish_maintenance(Store& store) {
  while (store.maintenance_step() || store.training_step() || store.disk_step()) {
  }
}

}  // namespace cuckood::store
