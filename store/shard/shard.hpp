#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <vector>

#include "store/base/config.hpp"
#include "store/base/key_sample.hpp"
#include "store/base/spin_mutex.hpp"
#include "store/index/cuckoo_index.hpp"
#include "store/item/item_log.hpp"
#include "store/shard/counts.hpp"
#include "store/shard/hooks.hpp"
#include "store/shard/shard_policy.hpp"
#include "store/shard/summaries.hpp"

namespace cuckood::store {

// What the shards of one store have in common.
struct SharedState {
  explicit SharedState(const Config& settings)
      : config{settings},
        pool{settings.memory_bytes, settings.system_page_bytes},
        summaries(settings.shards) {}

  const Config config;
  Wakeup wakeup;
  PagePool pool;
  Dictionaries dictionaries;
  LowerTier* tier = nullptr;
  Recoder* recoder = nullptr;
  ShardSummaries summaries;
  Tenants tenants{config, pool, wakeup};
  SweepSchedule sweeps{pool};
  std::atomic<bool> has_table_work{false};  // Set after any summary's.
  KeySample evicted_keys;
  std::atomic<EvictionListener*> eviction_listener{nullptr};
};

// A share of the keys: their index, their items and their policy, kept in step under one lock.
// A thread holds one shard's lock at a time. Everything here needs it, except the prefetches.
class Shard final : private CuckooIndex::Items {
 public:
  // One tenant's.
  struct Evictions {
    std::uint64_t count = 0;
    std::uint64_t with_expiry = 0;
    Tick last_at = 0;
    std::uint32_t last_idle_seconds = 0;  // Since that item had last been read or written.
  };

  Shard(SharedState& shared, std::uint16_t number, std::uint64_t seed);

  CuckooIndex index;
  ShardPolicy policy;
  // An overwrite writes to one line of the shard, which it gets with the lock.
  alignas(kCacheLineBytes) SpinMutex mutex;
  ReadTally reads;
  std::uint64_t cas_count = 0;
  StoreCounts counts;
  std::vector<Evictions> evictions{1};
  alignas(kCacheLineBytes) ItemLog log;

  [[nodiscard]] Slot find(const Key& key) {
    return index.find(key.hash, key.hint,
                      [&](ItemRef item) { return log[item].key() == key.text; });
  }
  [[nodiscard]] Slot slot_of(Hash hash, ItemRef item) {
    return index.find(hash, [item](ItemRef candidate) { return candidate == item; });
  }

  [[nodiscard]] Resident resident(Hash hash, Item& item, TenantId tenant) const {
    return {hash, tenant, item, log.plain_bytes(item) + kIndexBytesPerItem,
            pool()[page_of(log.ref_of(item))]};
  }
  [[nodiscard]] Resident resident(Hash hash, ItemRef item) const {
    return resident(hash, log[item], log.queue_of(item).tenant());
  }
  [[nodiscard]] const Tenants& tenants() const { return shared_.tenants; }
  // Ids must be below that.
  void make_room_for_tenants(std::size_t ids) {
    log.make_room_for_tenants(ids);
    evictions.resize(std::max(ids, evictions.size()));
  }

  // Unique across the store, and rising within the shard.
  [[nodiscard]] std::uint64_t next_cas() { return ++cas_count, last_cas(); }
  [[nodiscard]] std::uint64_t last_cas() const {
    return cas_count * shared_.config.shards + number_;
  }

  // Whether the item may take the pages that it needs. Always so if the store evicts.
  [[nodiscard]] bool can_afford(Queue queue, const Item& header, bool may_borrow) const;
  // Indexes a new item. If it finds no slot it starts a rebuild, or else evicts a neighbour.
  // Returns no slot if neither is allowed.
  [[nodiscard]] Slot link(Hash hash, ItemRef item, Now now);

  void note_large_value(Hash hash, const Item& item, Now now) const {
    if (shared_.recoder != nullptr) shared_.recoder->note_large_value(number_, hash, item, now);
  }
  [[nodiscard]] LowerTier* tier() const { return shared_.tier; }
  // For any change to a key, however small.
  void forget_copy_in_tier(std::string_view key) const {
    if (shared_.tier != nullptr) [[unlikely]]
      shared_.tier->forget(key);
  }

  void erase(Slot slot);
  // To the lower tier, if there is one. Returns false if the item is left where it is.
  bool evict(Slot slot, IfTierIsBehind choice, Now now);
  // The same, but it is never dropped.
  bool move_to_tier(Slot slot, Now now);
  void expire(Slot slot);
  void flush();

  // Age matters only to eviction. And a recoder would miss items that were put just behind it.
  [[nodiscard]] bool compacts_in_place(PageId page) const {
    return shared_.config.evicts && (shared_.recoder == nullptr || !log.is_next_to_recode(page));
  }

  // Whether the table is so full, and so little worth growing, that items should be evicted.
  [[nodiscard]] bool is_crowded();
  // For evicting from this shard alone. It must have items, and the store only one tenant.
  [[nodiscard]] Plan own_plan() const;

  // Table work: the index or the ghost filter wants pages, or entries are migrating.
  [[nodiscard]] bool wants_page() const { return index.wants_page() || policy.ghosts.wants_page(); }
  // Takes over a page of zeroes, wanted or not.
  void add_page(PageId page);
  void migrate_step() { index.migrate_step(*this); }
  void abandon_rebuild() { index.abandon_rebuild(*this); }
  // Every request calls this, and one in eight takes a step. So insertions cannot outrun a
  // migration, and lookups are not slowed by it for long on a core that has no idle time.
  void share_in_migration() {
    if (index.is_migrating()) [[unlikely]]
      take_turn_at_migration();
  }

  // To be called after any change, before unlocking. Starts a shrink if one is due, and brings the
  // summary up to date.
  void settle();
  // Lets other threads that look for the oldest page pass over this queue until settle().
  void hide_from_evictors(Queue queue);

  void prefetch(ItemRef item) const override;
  [[nodiscard]] Hash hash(ItemRef item) const override {
    return hash_of(log[item].key(), shared_.config.seed);
  }
  [[nodiscard]] PagePool& pool() const { return shared_.pool; }

 private:
  [[gnu::noinline]] void take_turn_at_migration();
  void remove(Slot slot);
  void lost(ItemRef item) override;
  Evictions& count_eviction(ItemRef ref);
  void summarise(TenantId id, QueueSet changed_heads);
  void evict_neighbour(Hash hash, Now now);
  [[nodiscard]] bool growth_pays() const;
  [[nodiscard]] bool may_grow();

  alignas(kCacheLineBytes) SharedState& shared_;
  const std::uint16_t number_;
  KeySample::Dice eviction_dice_;
  std::size_t requests_while_migrating_ = 0;
  std::size_t slots_worth_outgrowing_ = 0;  // The table size at which growth_pays() last said so.
};

using Shards = std::vector<std::unique_ptr<Shard>>;

}  // namespace cuckood::store
