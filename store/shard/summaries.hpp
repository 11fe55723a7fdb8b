#pragma once

#include <optional>
#include <vector>

#include "store/eviction/plan.hpp"
#include "store/memory/page_pool.hpp"

namespace cuckood::store {

// What other threads may know of a shard without its lock. The shard rewrites it when it has
// changed by about a page, not on every request.
struct alignas(kCacheLineBytes) ShardSummary {
  struct QueueSummary {
    Relaxed<std::uint32_t> pages;
    Relaxed<Stamp> oldest;
  };
  Relaxed<std::size_t> dead_bytes;
  Relaxed<bool> has_flushed_pages;
  Relaxed<bool> has_table_work;
  Relaxed<QueueSet> in_use;
  PerQueue<QueueSummary> queues;  // Only those are up to date.
};

// All the summaries, added up.
struct ShardTotals {
  QueueShapes queues;  // In pages.
  PerQueue<std::size_t> oldest_shard{};
  std::size_t dead_bytes = 0;
  std::optional<std::size_t> flushed_shard;
};

using ShardSummaries = std::vector<ShardSummary>;

[[nodiscard]] ShardTotals add_up(const ShardSummaries& summaries, Stamp now);
// The same in a time that does not grow with the number of shards. Of many it reads a random few,
// so its oldest pages are only among the oldest.
[[nodiscard]] ShardTotals estimate_totals(const ShardSummaries& summaries, const PagePool& pool);

}  // namespace cuckood::store
