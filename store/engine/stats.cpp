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

void add_tenants(Stats& sum, const Shard& shard) {
  for (const TenantId id : tenant_ids(sum.tenants.size())) {
    const auto [items, bytes] = shard.log.holding(id);
    const Shard::Evictions& evictions = shard.evictions[id];
    sum.tenants[id].add({items, bytes, bytes + items * kIndexBytesPerItem, 0, evictions.count,
                         evictions.last_at, evictions.last_idle_seconds});
    sum.evicted_with_expiry += evictions.with_expiry;
  }
}

void add_policy(Stats& sum, const SharedState& shared) {
  std::array<double, kStages> bet_against{};
  double all_pages = 0;
  for (const auto& tenant : shared.tenants.all()) {
    const QueueShapes queues = add_up(tenant->queues, shared.pool.stamp()).queues;
    const PerQueue<Rank> ranks = tenant->policy.ranks(queues);
    all_pages += queues.size();
    for (const Queue queue : kQueues) {
      const double pages = queues.shapes[queue].size;
      if (ranks[queue] == Rank::kSheltered)
        sum["sheltered_bytes"] += static_cast<std::size_t>(pages) * kPageBytes;
      if (ranks[queue] == Rank::kBetAgainst)
        bet_against[static_cast<std::size_t>(queue.stage())] += pages;
    }
  }
  const auto [refills, writes, _] = bet_against;
  sum.eviction_share = 1;
  if (const Eviction mode = shared.tenants[kOtherKeys].policy.placer().mode;
      mode == Eviction::kLru) {
    sum.eviction_rule = "lru";
  } else if (mode == Eviction::kS3Fifo) {
    sum.eviction_rule = "s3fifo";
    sum.eviction_share = kS3FifoRule.new_share;
  } else if (refills + writes == 0) {
    sum.eviction_rule = "cautious";
  } else {
    sum.eviction_rule = writes > refills ? "unread-writes" : "popularity";
    sum.eviction_share = (refills + writes) / all_pages;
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
  sum.tenants.resize(shared_.tenants.size());
  for (const auto& shard : shards_) {
    const std::scoped_lock lock{shard->mutex};
    sum.add(shard->counts);
    add_index(sum, shard->index);
    add_log(sum, shard->log);
    sum["ghost_bytes"] += shard->policy.ghosts.pages() * kPageBytes;
    add_tenants(sum, *shard);
  }
  TenantStats all;
  for (TenantId id = 0; TenantStats & tenant : sum.tenants) {
    tenant.reserve_bytes = static_cast<std::uint64_t>(shared_.tenants.reserve_bytes(id++));
    all.add(tenant);
  }
  sum["evictions"] += all.evictions;  // The shards' own counts are of tenants that have gone.
  sum["evicted_time"] = all.evicted_idle_seconds;
  for (Feature* feature : features_) feature->add_to(sum);
  return sum;
}

std::vector<CurveReading> Engine::curves(Now now) {
  std::vector<CurveReading> readings;
  for (const TenantId id : tenant_ids(shared_.tenants.size())) {
    for (const auto& shard : shards_) {
      const std::scoped_lock lock{shard->mutex};
      shard->policy.hand_over_tally(id);
    }
    readings.push_back(shared_.tenants[id].policy.read_curve(now));
  }
  return readings;
}

CurveReading Engine::curve(Now now, const TenantSet& tenants) {
  CurveReading sum;
  for (std::size_t id = 0; const CurveReading& reading : curves(now)) {
    if (tenants[id++]) sum.add(reading);
  }
  return sum;
}

void Engine::reset_counts() {
  static_cast<void>(curve(clock_.read()));  // So that no earlier read is still on its way.
  for (const auto& shard : shards_) {
    const std::scoped_lock lock{shard->mutex};
    shard->counts = {};
    std::ranges::fill(shard->evictions, Shard::Evictions{});
    shard->index.events() = {};
  }
  shared_.evicted_keys.clear();
  for (const auto& tenant : shared_.tenants.all()) tenant->policy.restart_curve();
  for (Feature* feature : features_) feature->reset_counts();
}

}  // namespace cuckood::store
