#pragma once

#include <optional>
#include <vector>

#include "store/eviction/plan.hpp"
#include "store/memory/page_pool.hpp"

// What other threads may know of a shard without its lock. The shard rewrites it when it has
// changed by about a page, not on every request.

namespace cuckood::store {

struct alignas(kCacheLineBytes) ShardSummary {
  Relaxed<std::size_t> dead_bytes;
  Relaxed<bool> has_flushed_pages;
  Relaxed<bool> has_table_work;
};
using ShardSummaries = std::vector<ShardSummary>;

// One tenant's queues in one shard.
struct alignas(kCacheLineBytes) QueueSummary {
  struct Lane {
    Relaxed<std::uint32_t> pages;
    Relaxed<Stamp> oldest;
  };
  std::int64_t held_bytes = 0;  // Only for the shard: its part of the tenant's count.
  Relaxed<QueueSet> in_use;
  PerQueue<Lane> lanes;  // Only those are up to date.
};
using QueueSummaries = std::vector<QueueSummary>;

// Those of all the shards, added up.
struct Waste {
  std::size_t dead_bytes = 0;
  std::optional<std::size_t> flushed_shard;
};
struct QueueTotals {
  QueueShapes queues;  // In pages.
  PerQueue<std::size_t> oldest_shard{};
};

[[nodiscard]] Waste add_up(const ShardSummaries& summaries);
[[nodiscard]] QueueTotals add_up(const QueueSummaries& summaries, Stamp now);
// The same in a time that does not grow with the number of shards. Of many they read a random few,
// so the oldest pages are only among the oldest.
[[nodiscard]] Waste estimate_totals(const ShardSummaries& summaries, const PagePool& pool);
[[nodiscard]] QueueTotals estimate_totals(const QueueSummaries& summaries, const PagePool& pool);

}  // namespace cuckood::store
