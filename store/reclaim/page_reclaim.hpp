#pragma once

#include <functional>

#include "store/reclaim/reclaim_lock.hpp"

// The ways to get memory back from a page of items. Each handles one page at most, under
// the shard's lock, and most remove the expired items that it meets.

namespace cuckood::store {

// How many items this thread has judged for eviction. Such work can make a write a thousand times
// slower than usual.
inline thread_local std::uint64_t items_judged_by_this_thread = 0;

// Evicts from the head of the plan's queue, and moves the items that may stay. It stops after the
// first large value. Being by far the most frequent, it lets others have the lock as it goes.
void evict_oldest(ReclaimLock& lock, const Plan& plan, IfTierIsBehind choice, Now now);

// The same for all of any page in the plan's queue.
void evict_out_of_turn(Shard& shard, PageId page, const Plan& plan, IfTierIsBehind choice, Now now);

// Erases the items of a queue's oldest page, up to the first large value, and shows each to `take`
// first.
void take_oldest(Shard& shard, Queue queue, Now now, const std::function<void(ItemRef)>& take);

// Repacks the page, or one like it that is next in line. Its dead bytes are free once they add up
// to a page.
void compact(Shard& shard, PageId page, Now now);

// Frees a page by moving its live items to where it was, some of them in a form that is smaller.
struct Recoded {
  Encoding encoding;
  std::string_view bytes;
};
using FindRecoded = std::function<std::optional<Recoded>(ItemRef)>;
void repack(Shard& shard, PageId page, Now now, const FindRecoded& find_recoded);

// These two are for the items that start at or after that offset. The second moves those whose keys
// have changed tenant.
using KeyTest = std::function<bool(std::string_view)>;
void erase_keys(Shard& shard, PageId page, std::size_t from, const KeyTest& is_doomed);
void sort_by_tenant(Shard& shard, PageId page, std::size_t from, Now now);

// Leaves live items where they are, and decides when to look at the page again.
void sweep(Shard& shard, PageId page, Now now);

}  // namespace cuckood::store
