#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "store/base/clock.hpp"
#include "store/base/queue.hpp"
#include "store/base/relaxed.hpp"
#include "store/base/sizes.hpp"

namespace cuckood::store {

using PageId = std::uint32_t;
inline constexpr PageId kNoPage = UINT32_MAX;

// An item's distance in bytes from the start of the pool. It fits in 48 bits.
using ItemRef = std::uint64_t;
inline constexpr ItemRef kNoItem = UINT64_MAX;

[[nodiscard]] constexpr PageId page_of(ItemRef item) {
  return static_cast<PageId>(item / kPageBytes);
}
[[nodiscard]] constexpr std::size_t offset_of(ItemRef item) { return item % kPageBytes; }

// What is known about one page, kept apart from its bytes. Whoever holds the page owns this.
struct alignas(kCacheLineBytes) Page {
  static constexpr std::uint16_t kNoShard = UINT16_MAX;

  PageId next = kNoPage;
  PageId previous = kNoPage;  // On the first page of a Chain, its last.

  // On the first page of a Chain.
  std::atomic<std::uint32_t> chain_holders{0};
  Relaxed<std::uint32_t> chain_pages;  // On a page of items, those of all its live items' chains.

  // When it was taken from the pool. An earlier holder may read it, to see if it has been reused.
  Relaxed<Stamp> opened_at;

  // On a page of items, guarded by the shard's lock. Reclaiming samples the Relaxed ones
  // without it, and checks again once it has the lock.
  Stamp written_at = 0;  // The last time. On the first page of a Chain, when its item was.
  ItemRef spilled_item = kNoItem;       // The live item of an earlier page that runs on here.
  PageId spill = kNoPage;               // Where the last item's value runs on.
  Relaxed<Tick> sweep_at = kNeverTick;  // When it is next worth looking for expired items.
  Relaxed<std::uint16_t> shard = kNoShard;
  Relaxed<std::uint16_t> dead_bytes = 0;
  std::uint16_t begin = 0;  // No live item starts before this offset,
  std::uint16_t end = 0;    // and none at or after this one.
  // Behind the shard's once the page has been flushed.
  std::uint32_t generation : 31 = 0;
  bool is_worth_recoding : 1 = false;  // It has plain values that have not been tried.
  Queue queue;
  // Eviction has reached it. Compacting it would give its oldest items a new life.
  Relaxed<bool> is_being_evicted;

  bool is_returned = false;  // Guarded by the pool's lock.
};
static_assert(sizeof(Page) == kCacheLineBytes, "neighbouring pages belong to different threads");

}  // namespace cuckood::store
