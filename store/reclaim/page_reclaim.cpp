#include "store/reclaim/page_reclaim.hpp"

#include <algorithm>
#include <array>

#include "store/base/prefetch.hpp"

namespace cuckood::store {
namespace {

// Items picked from one page. They are listed before any is touched, because the page goes back to
// the pool with the last of them.
class PickedItems {
 public:
  explicit PickedItems(Shard& shard) : shard_{shard} {}

  void add(ItemRef item) { picks_[size_++] = {item, shard_.hash(item)}; }
  void add_all_with_bytes_in(PageId id) {
    const Page& page = shard_.pool()[id];
    if (page.spilled_item != kNoItem) add(page.spilled_item);
    shard_.log.for_each_item(id, page.begin, [&](ItemRef item) { return add(item), true; });
  }

  [[nodiscard]] std::size_t size() const { return size_; }

  // Needs no lock.
  void prefetch_first() { prefetch_up_to(kLead); }

  // For when the lock has been away, but the page is still the same.
  void forget_dead() {
    const auto is_dead = [this](const Pick& pick) { return shard_.log[pick.item].dead; };
    size_ = std::remove_if(picks_.begin(), picks_.begin() + size_, is_dead) - picks_.begin();
  }

  // Calls handle(Slot, Hash) for each item, with its buckets prefetched a few items ahead.
  template <class Handle>
  void for_each(Handle handle) {
    for (std::size_t i = 0; i < size_; ++i) {
      prefetch_up_to(i + kLead);
      handle(shard_.slot_of(picks_[i].hash, picks_[i].item), picks_[i].hash);
    }
  }

 private:
  // With a whole slice prefetched at once, a profile shows the loads missing all the same.
  static constexpr std::size_t kLead = 8;

  void prefetch_up_to(std::size_t count) {
    for (; prefetched_ < std::min(count, size_); ++prefetched_) {
      const Hash hash = picks_[prefetched_].hash;
      for (const Bucket* bucket : shard_.index.likely_buckets(hash)) prefetch_for_reading(bucket);
      shard_.policy.ghosts.prefetch(hash);
    }
  }

  struct Pick {
    ItemRef item;
    Hash hash;
  };

  Shard& shard_;
  std::size_t size_ = 0;
  std::size_t prefetched_ = 0;
  std::array<Pick, kMaxItemsPerPage + 1> picks_;  // One more may have spilled into the page.
};

bool has_expired(const Item& item, Now now) { return Expiry{item.expiry}.has_passed(now); }

void move_to(Queue queue, Shard& shard, Slot slot, Now now) {
  shard.counts["bytes_moved"] += shard.log[slot.item()].size();
  slot.point_to(shard.log.move(slot.item(), queue, now));
}

// Calls move(Slot) for each item with bytes in the page that has not expired.
template <class Move>
void empty_page(Shard& shard, PageId id, Now now, Move move) {
  shard.log.close(id);
  PickedItems picked{shard};
  picked.add_all_with_bytes_in(id);
  picked.for_each([&](Slot slot, Hash) {
    has_expired(shard.log[slot.item()], now) ? shard.expire(slot) : move(slot);
  });
}

void move_all_to_end(Shard& shard, PageId id, Now now) {
  const Queue queue = shard.pool()[id].queue;
  empty_page(shard, id, now, [&](Slot slot) { move_to(queue, shard, slot, now); });
}

// Nothing if the item lies in a queue of its key's tenant.
std::optional<Queue> better_queue(const Shard& shard, ItemRef ref) {
  const Resident resident = shard.resident(0, ref);
  const TenantId owner = shard.tenants().owner_of(resident.item.key());
  if (owner == resident.tenant) return std::nullopt;
  return shard.policy.queue_for(owner, resident.place().stage, resident.bytes);
}

// For the item at the head of a queue.
void judge(Shard& shard, Slot slot, Hash hash, const Plan& plan, IfTierIsBehind choice, Now now) {
  ++items_judged_by_this_thread;
  Item& item = shard.log[slot.item()];
  if (has_expired(item, now)) return shard.expire(slot);
  if (!shard.tenants().are_items_sorted()) [[unlikely]] {
    if (const auto queue = better_queue(shard, slot.item()))
      return move_to(*queue, shard, slot, now);
  }
  const Resident resident = shard.resident(hash, item, plan.queue.tenant());
  const auto place = shard.policy.judge(plan, resident);
  if (!place) {
    if (!shard.evict(slot, choice, now)) move_to(plan.queue, shard, slot, now);
    return;
  }
  if (place->stage == Stage::kMain && plan.queue.stage() != Stage::kMain)
    ++shard.counts["promotions"];
  mark(item, *place);
  move_to(shard.policy.queue_for(resident.tenant, place->stage, resident.bytes), shard, slot, now);
}

// The expiry times in a page, for choosing when a sweep would next be worth its cost.
class Deadlines {
 public:
  void add(Tick due, std::size_t bytes) {
    if (due == kNeverTick) return;
    deadlines_[size_++] = {due, static_cast<std::uint32_t>(std::min(bytes, kPageBytes))};
  }

  // When a sixteenth of a page will have expired, or else all that ever will.
  [[nodiscard]] Tick next_sweep() {
    // A heap, since only the first few are needed in order, and the shard is locked.
    const auto is_later = [](Deadline a, Deadline b) { return a.due > b.due; };
    std::make_heap(deadlines_.begin(), deadlines_.begin() + size_, is_later);
    Tick due = kNeverTick;
    for (std::size_t bytes = 0; size_ != 0 && bytes < kPageBytes / 16; --size_) {
      due = deadlines_.front().due;
      bytes += deadlines_.front().bytes;
      std::pop_heap(deadlines_.begin(), deadlines_.begin() + size_, is_later);
    }
    return due;
  }

 private:
  struct Deadline {
    Tick due;
    std::uint32_t bytes;
  };

  std::size_t size_ = 0;
  std::array<Deadline, kMaxItemsPerPage> deadlines_;
};

}  // namespace

void evict_oldest(ReclaimLock& lock, const Plan& plan, IfTierIsBehind choice, Now now) {
  // Other workers reach any one shard within microseconds, and a whole page takes tens of them.
  // A slice should end while they are still spinning, and an item for the disk takes longer.
  Shard& shard = lock.shard;
  const std::size_t items_per_slice = shard.tier() != nullptr ? 4 : 24;
  const PageId id = shard.log.oldest_page(plan.queue);
  if (id == kNoPage) return;
  shard.hide_from_evictors(plan.queue);
  shard.policy.prepare_to_evict(shard.index.size());

  Page& page = shard.pool()[id];
  page.is_being_evicted = true;
  if (page.next != kNoPage && shard.pool()[page.next].spilled_item != kNoItem) {
    shard.pool()[page.next].is_being_evicted = true;
  }
  const auto is_still_there = [&, stamp = page.opened_at.get()] {
    return shard.log.holds(id) && page.opened_at == stamp;
  };
  // If the page is still open, items that deserve to stay may come round to it again.
  const std::size_t end = page.end;
  for (bool met_large_value = false; !met_large_value && is_still_there() && page.begin < end;) {
    PickedItems picked{shard};
    const std::size_t slice_end = shard.log.for_each_item(id, page.begin, [&](ItemRef item) {
      if (offset_of(item) < end) picked.add(item);
      met_large_value = shard.log[item].has_chain;
      return !met_large_value && picked.size() < items_per_slice;
    });
    lock.let_others_in([&] { picked.prefetch_first(); });
    if (!is_still_there()) return;
    picked.forget_dead();
    page.begin = std::max(page.begin, static_cast<std::uint16_t>(std::min(slice_end, end)));
    picked.for_each([&](Slot slot, Hash hash) { judge(shard, slot, hash, plan, choice, now); });
  }
}

void evict_out_of_turn(Shard& shard, PageId id, const Plan& plan, IfTierIsBehind choice, Now now) {
  shard.policy.prepare_to_evict(shard.index.size());
  shard.log.close(id);
  PickedItems picked{shard};
  picked.add_all_with_bytes_in(id);
  picked.for_each([&](Slot slot, Hash hash) { judge(shard, slot, hash, plan, choice, now); });
}

void take_oldest(Shard& shard, Queue queue, Now now, const std::function<void(ItemRef)>& take) {
  const PageId id = shard.log.oldest_page(queue);
  if (id == kNoPage) return;
  Page& page = shard.pool()[id];
  page.is_being_evicted = true;
  PickedItems picked{shard};
  page.begin =
      static_cast<std::uint16_t>(shard.log.for_each_item(id, page.begin, [&](ItemRef item) {
        picked.add(item);
        return !shard.log[item].has_chain;
      }));
  picked.for_each([&](Slot slot, Hash) {
    if (has_expired(shard.log[slot.item()], now)) return shard.expire(slot);
    take(slot.item());
    shard.erase(slot);
  });
}

void compact(Shard& shard, PageId id, Now now) {
  constexpr std::size_t kNeighbours = 32;
  const PagePool& pool = shard.pool();
  if (!shard.compacts_in_place(id)) return move_all_to_end(shard, id, now);
  // A page fills up from several. If those are neighbours, it is as old as all that it holds.
  PageId near = shard.log.last_repacked(pool[id].queue);
  for (std::size_t looked = 0; near != kNoPage && looked < kNeighbours; ++looked) {
    near = pool[near].next;
    if (near != kNoPage && std::size_t{pool[near].dead_bytes} * 2 >= pool[id].dead_bytes &&
        !pool[near].is_being_evicted && shard.compacts_in_place(near)) {
      id = near;
      break;
    }
  }
  repack(shard, id, now, [&](ItemRef ref) {
    shard.counts["bytes_moved"] += shard.log[ref].size();
    return std::nullopt;
  });
}

void repack(Shard& shard, PageId id, Now now, const FindRecoded& find_recoded) {
  const PagePool& pool = shard.pool();
  const Stamp opened_at = pool[id].opened_at;
  // Nothing else would ever fill its room. A scan would miss its items if they went back.
  if (const auto left = shard.log.begin_repacking(id); left && !pool[*left].is_being_evicted) {
    if (pool[*left].written_at < pool[id].written_at) {
      empty_page(shard, *left, now,
                 [&](Slot slot) { slot.point_to(shard.log.repack(slot.item(), id, now)); });
    } else {
      move_all_to_end(shard, *left, now);
    }
  }
  if (!shard.log.holds(id) || pool[id].opened_at != opened_at) return;
  empty_page(shard, id, now, [&](Slot slot) {
    const ItemRef ref = slot.item();
    const std::optional<Recoded> recoded = find_recoded(ref);
    slot.point_to(recoded ? shard.log.repack_as(recoded->encoding, recoded->bytes, ref, id, now)
                          : shard.log.repack(ref, id, now));
  });
}

void erase_keys(Shard& shard, PageId id, std::size_t from, const KeyTest& is_doomed) {
  PickedItems doomed{shard};
  shard.log.for_each_item(id, from, [&](ItemRef ref) {
    if (is_doomed(shard.log[ref].key())) doomed.add(ref);
    return true;
  });
  shard.counts["prefix_deleted_items"] += doomed.size();
  doomed.for_each([&](Slot slot, Hash hash) {
    shard.policy.note_erase(shard.resident(hash, slot.item()));
    shard.erase(slot);
  });
}

void sort_by_tenant(Shard& shard, PageId id, std::size_t from, Now now) {
  PickedItems astray{shard};
  shard.log.for_each_item(id, from, [&](ItemRef ref) {
    if (better_queue(shard, ref)) astray.add(ref);
    return true;
  });
  astray.for_each([&](Slot slot, Hash) {
    if (const auto queue = better_queue(shard, slot.item())) move_to(*queue, shard, slot, now);
  });
}

void sweep(Shard& shard, PageId id, Now now) {
  PickedItems expired{shard};
  Deadlines deadlines;
  shard.log.for_each_item(id, shard.pool()[id].begin, [&](ItemRef ref) {
    const Item& item = shard.log[ref];
    if (has_expired(item, now)) {
      expired.add(ref);
    } else {
      deadlines.add(Expiry{item.expiry}.due_tick(now), item.has_chain ? kPageBytes : item.size());
    }
    return true;
  });
  shard.log.reschedule_sweep(id, deadlines.next_sweep());
  expired.for_each([&](Slot slot, Hash) { shard.expire(slot); });
}

}  // namespace cuckood::store
