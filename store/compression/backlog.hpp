#pragma once

#include <deque>
#include <vector>

#include "store/item/item_log.hpp"

namespace cuckood::store {

// What is still to be compressed in one shard. Guarded by the shard's lock, except that the Relaxed
// fields may be read without it.
struct alignas(kCacheLineBytes) Backlog {
  // One that has been stored, and may still be there.
  struct LargeValue {
    Hash hash;
    PageId chain;
    std::uint16_t tail_size;
    Tick stored_at;
    Stamp chain_opened_at;
  };

  std::deque<LargeValue> large_values;  // Oldest first. At most twice as many as could fit.
  Relaxed<Tick> oldest_large_value = kNeverTick;
  Relaxed<bool> has_pages;
};

using Backlogs = std::vector<Backlog>;

}  // namespace cuckood::store
