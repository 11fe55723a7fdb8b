#pragma once

#include <optional>
#include <vector>

#include "store/memory/page.hpp"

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
};

// All the summaries, added up.
struct Survey {
  Queues queues;  // In pages.
  PerQueue<std::size_t> oldest_shard{};
  std::size_t dead_bytes = 0;
  std::optional<std::size_t> flushed_shard;

  void add(std::size_t shard, const ShardSummary& summary) {
    dead_bytes += summary.dead_bytes;
    if (summary.has_flushed_pages) flushed_shard = shard;
    for (const Queue queue : kQueues) {
      const std::uint32_t pages = summary.queues[queue].pages;
      if (pages == 0) continue;
      const Stamp age = age_of(summary.queues[queue].oldest, queues.now);
      Queues::Shape& sum = queues.shapes[queue];
      if (sum.size == 0 || age > sum.age) {
        oldest_shard[queue] = shard;
        sum.age = age;
      }
      sum.size += pages;
    }
  }
};

using Ledger = std::vector<ShardSummary>;

[[nodiscard]] inline Survey survey(const Ledger& ledger, Stamp now) {
  Survey total{.queues = {.now = now}};
  for (std::size_t shard = 0; shard < ledger.size(); ++shard) total.add(shard, ledger[shard]);
  return total;
}

}  // namespace cuckood::store
