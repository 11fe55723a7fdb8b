#pragma once

#include <optional>
#include <vector>

#include "store/memory/page.hpp"
#include "store/policy/rule.hpp"

namespace cuckood::store {

// What other threads may know of a shard without its lock. The shard rewrites it when it has
// changed by about a page, not on every request.
struct alignas(kCacheLineBytes) ShardSummary {
  struct QueueSummary {
    Relaxed<std::uint32_t> pages;
    Relaxed<Stamp> oldest;
  };
  PerQueue<QueueSummary> queues;
  Relaxed<std::size_t> dead_bytes;
  Relaxed<bool> has_flushed_pages;
  Relaxed<bool> has_table_work;
  Relaxed<bool> has_pages_to_compress;
  Relaxed<Tick> oldest_large_value = kNeverTick;  // When it was stored, if it is still to compress.
};

// All the summaries, added up.
struct ShardTotals {
  QueueShapes queues;  // In pages.
  PerQueue<std::size_t> oldest_shard{};
  std::size_t dead_bytes = 0;
  std::optional<std::size_t> flushed_shard;
};

using ShardSummaries = std::vector<ShardSummary>;

[[nodiscard]] inline ShardTotals add_up(const ShardSummaries& summaries, Stamp now) {
  ShardTotals total{.queues = {.now = now}};
  for (std::size_t shard = 0; shard < summaries.size(); ++shard) {
    const ShardSummary& summary = summaries[shard];
    total.dead_bytes += summary.dead_bytes;
    if (summary.has_flushed_pages) total.flushed_shard = shard;
    for (const Queue queue : kQueues) {
      const std::uint32_t pages = summary.queues[queue].pages;
      if (pages == 0) continue;
      const Stamp age = age_of(summary.queues[queue].oldest, now);
      QueueShapes::Shape& sum = total.queues.shapes[queue];
      if (sum.size == 0 || age > sum.age) {
        total.oldest_shard[queue] = shard;
        sum.age = age;
      }
      sum.size += pages;
    }
  }
  return total;
}

}  // namespace cuckood::store
