#pragma once

#include <cstdint>
#include <string_view>

#include "store/clock.hpp"

namespace cuckood::store {

// Events since the start or the last reset.
struct Counters {
  std::uint64_t items_stored = 0;
  std::uint64_t evictions = 0;
  std::uint64_t evicted_unfetched = 0;
  std::uint64_t evicted_with_expiry = 0;
  std::uint64_t expired = 0;
  std::uint64_t expired_unfetched = 0;
  std::uint64_t promotions = 0;  // From a queue of new items to the main one.
  std::uint64_t ghost_hits = 0;
  std::uint64_t bytes_moved = 0;  // Copied out of pages that were being freed.
};

struct LastEviction {
  Tick at = 0;
  std::uint32_t idle_seconds = 0;  // Since the item had last been read or written.
};

// Each shard is read under its own lock, so the sums are not of one instant.
struct Stats {
  Counters counters;
  std::uint64_t items = 0;
  std::uint64_t oldest_idle_seconds = 0;  // Of the item next in line for eviction.
  LastEviction last_eviction;
  std::string_view eviction_rule;
  double eviction_share = 0;          // The most that new items may hold, by the rule in force.
  std::uint64_t sheltered_bytes = 0;  // The pages of small items that outlast larger ones.

  std::uint64_t limit_bytes = 0;
  std::uint64_t used_bytes = 0;      // Pages in use, for any purpose.
  std::uint64_t resident_bytes = 0;  // Those, and the free pages that have not been given back.
  std::uint64_t item_bytes = 0;      // Headers, keys and values.
  std::uint64_t item_pages = 0;      // The pages that hold them.
  std::uint64_t dead_bytes = 0;      // Deleted, replaced, expired or flushed, and not yet freed.
  std::uint64_t index_bytes = 0;
  std::uint64_t ghost_bytes = 0;
  std::uint64_t transfer_bytes = 0;

  std::uint64_t index_slots = 0;
  std::uint64_t grows = 0;
  std::uint64_t shrinks = 0;
  std::uint64_t reseeds = 0;
  std::uint64_t kicks = 0;
  std::uint64_t longest_path = 0;
  std::uint64_t rebuilds_active = 0;
};

}  // namespace cuckood::store
