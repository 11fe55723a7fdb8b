#include "store/shard/summaries.hpp"

#include "store/base/random.hpp"

namespace cuckood::store {
namespace {

// Returns whether the shard has items.
bool add_shard(ShardTotals& total, const ShardSummaries& summaries, std::size_t shard) {
  const ShardSummary& summary = summaries[shard];
  total.dead_bytes += summary.dead_bytes;
  if (summary.has_flushed_pages) total.flushed_shard = shard;
  bool has_items = false;
  for (const Queue queue : summary.in_use.get()) {
    const std::uint32_t pages = summary.queues[queue].pages;
    if (pages == 0) continue;
    const Stamp age = age_of(summary.queues[queue].oldest, total.queues.now);
    QueueShapes::Shape& sum = total.queues.shapes[queue];
    if (sum.size == 0 || age > sum.age) {
      total.oldest_shard[queue] = shard;
      sum.age = age;
    }
    sum.size += pages;
    has_items = true;
  }
  return has_items;
}

}  // namespace

ShardTotals add_up(const ShardSummaries& summaries, Stamp now) {
  ShardTotals total{.queues = {.now = now}};
  for (std::size_t shard = 0; shard < summaries.size(); ++shard) add_shard(total, summaries, shard);
  return total;
}

ShardTotals estimate_totals(const ShardSummaries& summaries, const PagePool& pool) {
  constexpr std::size_t kSampleSize = 64;
  if (summaries.size() <= 2 * kSampleSize) return add_up(summaries, pool.stamp());

  // Fixed groups would drift apart in age, since shards differ in their shares of the keys.
  Random random{pool.stamp() + (std::uint64_t{pool.used_pages()} << 32)};
  std::array<std::size_t, kSampleSize> sample;
  for (std::size_t& shard : sample) {
    shard = (random.next() >> 32) * summaries.size() >> 32;
    __builtin_prefetch(&summaries[shard]);
  }
  ShardTotals total{.queues = {.now = pool.stamp()}};
  for (const std::size_t shard : sample) {
    // Then the items are so few that a sample says little of them.
    if (!add_shard(total, summaries, shard)) return add_up(summaries, pool.stamp());
  }
  const double scale = static_cast<double>(summaries.size()) / kSampleSize;
  total.dead_bytes = total.dead_bytes * summaries.size() / kSampleSize;
  for (QueueShapes::Shape& shape : total.queues.shapes) shape.size *= scale;
  return total;
}

}  // namespace cuckood::store
