#pragma once

#include <atomic>

#include "store/config.hpp"
#include "store/eviction/ghost_filter.hpp"
#include "store/eviction/policy.hpp"
#include "store/index/cuckoo_index.hpp"
#include "store/ledger.hpp"
#include "store/memory/item_log.hpp"
#include "store/stats.hpp"
#include "store/sync/spin_mutex.hpp"

namespace cuckood::store {

// What the shards of one store have in common.
struct Commons {
  explicit Commons(const Config& settings)
      : config{settings}, pool{settings.memory_bytes}, ledger(settings.shards) {}

  const Config config;
  Wakeup wakeup;
  PagePool pool;
  Ledger ledger;
  std::atomic<Tick> next_sweep{kNeverTick};
};

// A share of the keys: their index, their items and their ghosts, kept in step under one lock.
// A thread holds one shard's lock at a time. Everything here needs it, except the prefetches.
class Shard final : private CuckooIndex::Items {
 public:
  Shard(Commons& commons, std::uint16_t number, std::uint64_t seed);

  CuckooIndex index;
  GhostFilter ghosts;
  // An overwrite writes to one line of the shard, which it gets with the lock.
  alignas(kCacheLineBytes) SpinMutex mutex;
  std::uint64_t cas_count = 0;
  Counters counters;
  alignas(kCacheLineBytes) ItemLog log;

  [[nodiscard]] Slot find(const Key& key) {
    return index.find(key.hash, [&](ItemRef item) { return log[item].key() == key.text; });
  }
  [[nodiscard]] Slot slot_of(Hash hash, ItemRef item) {
    return index.find(hash, [item](ItemRef candidate) { return candidate == item; });
  }

  // Unique across the store, and rising within the shard.
  [[nodiscard]] std::uint64_t next_cas() { return ++cas_count * commons_.config.shards + number_; }

  // Whether the item may take the pages that it needs. Always so if the store evicts.
  [[nodiscard]] bool can_afford(Queue queue, const Item& header) const;
  // Indexes a new item. If it finds no slot it starts a rebuild, or else evicts a neighbour.
  // Returns no slot if neither is allowed.
  [[nodiscard]] Slot link(Hash hash, ItemRef item);

  void remove(Slot slot);
  void evict(Slot slot);
  void expire(Slot slot);
  void flush();

  // Whether the table is so full, and so little worth growing, that items should be evicted.
  [[nodiscard]] bool is_crowded();
  [[nodiscard]] Queue own_queue_to_evict() const {
    return queue_to_evict(log.pages(Queue::kSmall), log.pages(Queue::kMain), small_share_.get());
  }
  // These teach the shard how long its small queue should be.
  void note_miss(Hash hash) {
    if (SmallShare::is_sampled(hash) && ghosts.contains(hash))
      small_share_.note_missed_ghost(index.size());
  }
  // Whether a new item's key was evicted a short while ago.
  [[nodiscard]] bool recall_ghost(Hash hash) {
    if (!ghosts.recall(hash)) return false;
    ++counters.ghost_hits;
    if (SmallShare::is_sampled(hash)) small_share_.note_refilled_ghost(index.size());
    return true;
  }
  void note_first_read(Hash hash, ItemRef item) {
    if (small_share_.is_raised() && SmallShare::is_sampled(hash) &&
        log.queue_of(item) == Queue::kMain) {
      small_share_.note_item_saved_by_main(index.size());
    }
  }
  // Gives the ghost filter a size that suits the number of items.
  void fit_ghosts();

  // Table work: the index or the ghost filter wants pages, or entries are migrating.
  [[nodiscard]] bool wants_page() const { return index.wants_page() || ghosts.wants_page(); }
  // Takes over a page of zeroes, wanted or not.
  void add_page(PageId page);
  void migrate_step() { index.migrate_step(*this); }
  void abandon_rebuild() { index.abandon_rebuild(*this); }
  // True once in so many calls that writers alone would finish a migration in time.
  [[nodiscard]] bool is_writers_turn_to_migrate() {
    return index.is_migrating() && ++writes_while_migrating_ % CuckooIndex::kBucketsPerStep == 0;
  }

  // To be called after any change, before unlocking. Starts a shrink if one is due, and brings the
  // summary up to date.
  void settle();
  // Lets other threads that look for the oldest page pass over this queue until settle().
  void hide_from_evictors(Queue queue);

  void prefetch(ItemRef item) const override;
  [[nodiscard]] Hash hash(ItemRef item) const override {
    return hash_of(log[item].key(), commons_.config.seed);
  }
  [[nodiscard]] PagePool& pool() const { return commons_.pool; }

 private:
  void lost(ItemRef item) override;
  void count_eviction(const Item& item);
  void evict_neighbour(Hash hash);
  [[nodiscard]] bool growth_pays() const;
  [[nodiscard]] bool may_grow();

  alignas(kCacheLineBytes) Commons& commons_;
  const std::uint16_t number_;
  SmallShare small_share_;
  std::size_t writes_while_migrating_ = 0;
  std::size_t slots_worth_outgrowing_ = 0;  // The table size at which growth_pays() last said so.
  std::size_t summarised_turnover_ = 0;
};

}  // namespace cuckood::store
