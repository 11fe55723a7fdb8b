#include "store/eviction/harvest.hpp"

#include <algorithm>
#include <array>

#include "store/eviction/policy.hpp"

namespace cuckood::store {
namespace {

// Items picked from one page. They are listed before any is touched, because the page goes back to
// the pool with the last of them.
class Crop {
 public:
  explicit Crop(Shard& shard) : shard_{shard} {}

  void add(ItemRef item) { picks_[size_++] = {item, shard_.hash(item)}; }

  // Calls handle(Slot, Hash) for each item, with its buckets prefetched a few items ahead.
  template <class Handle>
  void for_each(Handle handle) {
    constexpr std::size_t kLookahead = 8;
    for (std::size_t ahead = 0; ahead < size_ + kLookahead; ++ahead) {
      if (ahead < size_) {
        shard_.index.prefetch_buckets(picks_[ahead].hash);
        shard_.ghosts.prefetch(picks_[ahead].hash);
      }
      if (ahead < kLookahead) continue;
      const auto [item, hash] = picks_[ahead - kLookahead];
      handle(shard_.slot_of(hash, item), hash);
    }
  }

 private:
  struct Pick {
    ItemRef item;
    Hash hash;
  };

  Shard& shard_;
  std::size_t size_ = 0;
  std::array<Pick, kMaxItemsPerPage + 1> picks_;  // One more may have spilled into the page.
};

bool has_expired(const Item& item, Now now) { return Expiry{item.expiry}.has_passed(now); }

void move_to(Queue queue, Shard& shard, Slot slot, Now now) {
  shard.counters.bytes_moved += shard.log[slot.item()].size();
  slot.point_to(shard.log.move(slot.item(), queue, now));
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
    std::sort(deadlines_.begin(), deadlines_.begin() + size_,
              [](Deadline a, Deadline b) { return a.due < b.due; });
    Tick due = kNeverTick;
    for (std::size_t i = 0, bytes = 0; i < size_ && bytes < kPageBytes / 16; ++i) {
      due = deadlines_[i].due;
      bytes += deadlines_[i].bytes;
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

void evict_oldest(Shard& shard, Queue queue, unsigned bar, Now now) {
  const PageId id = shard.log.oldest_page(queue);
  if (id == kNoPage) return;
  shard.hide_from_evictors(queue);
  shard.fit_ghosts();

  Page& page = shard.pool()[id];
  Crop crop{shard};
  page.begin =
      static_cast<std::uint16_t>(shard.log.for_each_item(id, page.begin, [&](ItemRef item) {
        crop.add(item);
        return !shard.log[item].has_chain;
      }));

  const std::size_t window = ghost_window(shard.index.size());
  crop.for_each([&](Slot slot, Hash hash) {
    Item& item = shard.log[slot.item()];
    if (has_expired(item, now)) return shard.expire(slot);
    if (const auto frequency = second_chance(item, queue, bar)) {
      item.frequency = *frequency & Item::kMaxFrequency;
      if (queue == Queue::kSmall) ++shard.counters.promotions;
      return move_to(Queue::kMain, shard, slot, now);
    }
    if (queue == Queue::kSmall) shard.ghosts.remember(hash, window);
    shard.evict(slot);
  });
}

void compact(Shard& shard, PageId id, Now now) {
  const Page& page = shard.pool()[id];
  const Queue queue = page.queue;
  shard.log.close(id);
  Crop crop{shard};
  if (page.spilled_item != kNoItem) crop.add(page.spilled_item);
  shard.log.for_each_item(id, page.begin, [&](ItemRef item) {
    crop.add(item);
    return true;
  });
  crop.for_each([&](Slot slot, Hash) {
    if (has_expired(shard.log[slot.item()], now)) return shard.expire(slot);
    move_to(queue, shard, slot, now);
  });
}

void sweep(Shard& shard, PageId id, Now now) {
  Crop expired{shard};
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
