#include "store/stats.hpp"

#include <algorithm>

#include "store/store.hpp"

namespace cuckood::store {
namespace {

void add(Counters& sum, const Counters& more) {
  sum.items_stored += more.items_stored;
  sum.evictions += more.evictions;
  sum.evicted_unfetched += more.evicted_unfetched;
  sum.evicted_with_expiry += more.evicted_with_expiry;
  sum.expired += more.expired;
  sum.expired_unfetched += more.expired_unfetched;
  sum.promotions += more.promotions;
  sum.ghost_hits += more.ghost_hits;
  sum.bytes_moved += more.bytes_moved;
}

void add_index(Stats& sum, CuckooIndex& index) {
  sum.items += index.size();
  sum.index_bytes += index.pages() * kPageBytes;
  sum.index_slots += index.slots();
  sum.grows += index.counters().grows;
  sum.shrinks += index.counters().shrinks;
  sum.reseeds += index.counters().reseeds;
  sum.kicks += index.counters().kicks;
  sum.longest_path = std::max(sum.longest_path, index.counters().longest_path);
  sum.rebuilds_active += index.is_rebuilding() ? 1 : 0;
}

void add_log(Stats& sum, const ItemLog& log) {
  sum.item_bytes += log.live_bytes();
  sum.dead_bytes += log.dead_bytes() + log.flushed_pages() * kPageBytes;
  sum.item_pages += log.pages();
  sum.sheltered_bytes += log.pages(Queue::kShelter) * kPageBytes;
}

}  // namespace

Stats Store::stats(Now now) const {
  const PagePool& pool = commons_.pool;
  const Rule& rule = commons_.policy.rule();
  Stats sum{.oldest_idle_seconds = reclaimer_.next_victims_idle_seconds(now),
            .eviction_rule = rule.name,
            .eviction_share = rule.share(),
            .limit_bytes = pool.limit_bytes(),
            .used_bytes = pool.used_pages() * kPageBytes,
            .resident_bytes = pool.resident_pages() * kPageBytes,
            .transfer_bytes = pool.transfer_pages() * kPageBytes};
  for (const auto& shard : shards_) {
    const std::scoped_lock lock{shard->mutex};
    add(sum.counters, shard->counters);
    add_index(sum, shard->index);
    add_log(sum, shard->log);
    if (shard->last_eviction.at > sum.last_eviction.at) sum.last_eviction = shard->last_eviction;
    sum.ghost_bytes += shard->policy.ghosts.pages() * kPageBytes;
  }
  return sum;
}

void Store::reset_counters() {
  for (const auto& shard : shards_) {
    const std::scoped_lock lock{shard->mutex};
    shard->counters = {};
    shard->last_eviction = {};
    shard->index.counters() = {};
  }
}

}  // namespace cuckood::store
