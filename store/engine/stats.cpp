#include <algorithm>

#include "store/engine/engine.hpp"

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

CompressedTotals Engine::compressed_totals() const {
  CompressedTotals totals{.items_by_dictionary = std::vector<std::size_t>(kDictionaryIds)};
  for (const auto& shard : shards_) {
    const std::scoped_lock lock{shard->mutex};
    totals.add(shard->log.compressed());
    totals.bytes_of_all_items += shard->log.live_bytes();
  }
  return totals;
}

Stats Engine::stats(Now now) const {
  const Rule& rule = shared_.policy.rule();
  Stats sum{.oldest_idle_seconds = reclaimer_.next_victims_idle_seconds(now),
            .eviction_rule = rule.name,
            .eviction_share = rule.share()};
  sum["limit_maxbytes"] = limit_bytes();
  sum["used_bytes"] = shared_.pool.used_pages() * kPageBytes;
  sum["resident_bytes"] = shared_.pool.resident_pages() * kPageBytes;
  sum["transfer_bytes"] = transfer_pages() * kPageBytes;
  sum["other_bytes"] = shared_.pool.outside_bytes(PagePool::Outside::kOther);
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
  for (Feature* feature : features_) feature->add_to(sum);
  return sum;
}

CurveReading Engine::curve(Now now) {
  for (const auto& shard : shards_) {
    const std::scoped_lock lock{shard->mutex};
    shard->policy.hand_over_tally();
  }
  return shared_.policy.read_curve(now);
}

void Engine::reset_counts() {
  static_cast<void>(curve(clock_.read()));  // So that no earlier read is still on its way.
  for (const auto& shard : shards_) {
    const std::scoped_lock lock{shard->mutex};
    shard->counts = {};
    shard->evictions = {};
    shard->index.events() = {};
  }
  shared_.evicted_keys.clear();
  shared_.policy.restart_curve();
  for (Feature* feature : features_) feature->reset_counts();
}

}  // namespace cuckood::store
