#include <algorithm>

#include "store/store.hpp"

namespace cuckood::store {
namespace {

void add_index(Stats& sum, CuckooIndex& index) {
  const CuckooIndex::Events& events = index.events();
  sum["curr_items"] += index.size();
  sum["hash_bytes"] += index.pages() * kPageBytes;
  sum["cuckoo_slots"] += index.slots();
  sum["cuckoo_resizes"] += events.grows + events.shrinks;
  sum["cuckoo_shrinks"] += events.shrinks;
  sum["cuckoo_reseeds"] += events.reseeds;
  sum["cuckoo_kicks"] += events.kicks;
  sum["cuckoo_longest_path"] = std::max(sum["cuckoo_longest_path"], events.longest_path);
  sum["cuckoo_resizes_active"] += index.is_rebuilding() ? 1 : 0;
}

void add_log(Stats& sum, const ItemLog& log) {
  sum["bytes"] += log.live_bytes();
  sum["dead_bytes"] += log.dead_bytes() + log.flushed_pages() * kPageBytes;
  sum["sheltered_bytes"] += log.pages(Queue::kShelter) * kPageBytes;
  sum.item_pages += log.pages();
}

}  // namespace

Stats Store::stats(Now now) const {
  const Rule& rule = shared_.policy.rule();
  Stats sum{.oldest_idle_seconds = reclaimer_.next_victims_idle_seconds(now),
            .eviction_rule = rule.name,
            .eviction_share = rule.share()};
  sum["limit_maxbytes"] = limit_bytes();
  sum["used_bytes"] = shared_.pool.used_pages() * kPageBytes;
  sum["resident_bytes"] = shared_.pool.resident_pages() * kPageBytes;
  sum["transfer_bytes"] = transfer_pages() * kPageBytes;
  sum["cuckoo_shards"] = shards_.size();
  Shard::Evictions last;
  for (const auto& shard : shards_) {
    const std::scoped_lock lock{shard->mutex};
    sum.add(shard->counts);
    add_index(sum, shard->index);
    add_log(sum, shard->log);
    sum["ghost_bytes"] += shard->policy.ghosts.pages() * kPageBytes;
    sum.evicted_with_expiry += shard->evictions.with_expiry;
    if (shard->evictions.last_at > last.last_at) last = shard->evictions;
  }
  sum["evicted_time"] = last.last_idle_seconds;
  return sum;
}

void Store::reset_counts() {
  for (const auto& shard : shards_) {
    const std::scoped_lock lock{shard->mutex};
    shard->counts = {};
    shard->evictions = {};
    shard->index.events() = {};
  }
}

}  // namespace cuckood::store
