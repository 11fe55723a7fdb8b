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
  sum.item_pages += log.pages();
}

void add_policy(Stats& sum, const SharedState& shared) {
  const QueueShapes queues = add_up(shared.summaries, shared.pool.stamp()).queues;
  const PerQueue<Rank> ranks = shared.policy.ranks(queues);
  std::array<double, kStages> bet_against{};
  for (const Queue queue : kQueues) {
    const double pages = queues.shapes[queue].size;
    if (ranks[queue] == Rank::kSheltered)
      sum["sheltered_bytes"] += static_cast<std::size_t>(pages) * kPageBytes;
    if (ranks[queue] == Rank::kBetAgainst)
      bet_against[static_cast<std::size_t>(queue.stage())] += pages;
  }
  const auto [refills, writes, _] = bet_against;
  sum.eviction_share = 1;
  if (const Eviction mode = shared.policy.placer().mode; mode == Eviction::kLru) {
    sum.eviction_rule = "lru";
  } else if (mode == Eviction::kS3Fifo) {
    sum.eviction_rule = "s3fifo";
    sum.eviction_share = kS3FifoRule.new_share;
  } else if (refills + writes == 0) {
    sum.eviction_rule = "cautious";
  } else {
    sum.eviction_rule = writes > refills ? "unread-writes" : "popularity";
    sum.eviction_share = (refills + writes) / queues.size();
  }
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
  Stats sum{.oldest_idle_seconds = reclaimer_.next_victims_idle_seconds(now)};
  add_policy(sum, shared_);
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
