#pragma once

#include <mutex>

#include "store/reclaim/reclaimer.hpp"

namespace cuckood::store {

// Drives the rebuilds of the shards' tables and ghost filters, in steps that requests and the
// background thread share. A step may release the shard's lock for a while.
class Resizer {
 public:
  using Lock = std::unique_lock<SpinMutex>;

  Resizer(SharedState& shared, const Shards& shards, Reclaimer& reclaimer)
      : shared_{shared}, shards_{shards}, reclaimer_{reclaimer} {}

  void make_ready(Shard& shard, Lock& lock, Now now);
  // Does a writer's share of the maintenance, and unlocks.
  void finish_write(Shard& shard, Lock& lock, std::size_t pages_before, Now now);
  // For one thread. Returns whether it did anything.
  bool background_step(Now now);

 private:
  void step(Shard& shard, Lock& lock, Now now);

  SharedState& shared_;
  const Shards& shards_;
  Reclaimer& reclaimer_;
  std::size_t rebuilding_shard_ = 0;
};

}  // namespace cuckood::store
