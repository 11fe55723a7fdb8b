#include "store/shard/summaries.hpp"

#include "store/base/prefetch.hpp"
#include "store/base/random.hpp"

namespace cuckood::store {
namespace {

constexpr std::size_t kShardsSampled = 64;

// Fixed groups would drift apart in age, since shards differ in their shares of the keys.
template <class Summaries>
std::array<std::size_t, kShardsSampled> sample_of(const Summaries& summaries,
                                                  const PagePool& pool) {
  Random random{pool.stamp() + (std::uint64_t{pool.used_pages()} << 32)};
  std::array<std::size_t, kShardsSampled> sample;
  for (std::size_t& shard : sample) {
    shard = (random.next() >> 32) * summaries.size() >> 32;
    prefetch_for_reading(&summaries[shard]);
  }
  return sample;
}

void add_shard(Waste& total, const ShardSummaries& summaries, std::size_t shard) {
  total.dead_bytes += summaries[shard].dead_bytes;
  if (summaries[shard].has_flushed_pages) total.flushed_shard = shard;
}

// Returns whether the shard has items.
bool add_shard(QueueTotals& total, const QueueSummaries& summaries, std::size_t shard) {
  const QueueSummary& summary = summaries[shard];
  bool has_items = false;
  for (const Queue queue : summary.in_use.get()) {
    const std::uint32_t pages = summary.lanes[queue].pages;
    if (pages == 0) continue;
    const Stamp age = age_of(summary.lanes[queue].oldest, total.queues.now);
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

Waste add_up(const ShardSummaries& summaries) {
  Waste total;
  for (std::size_t shard = 0; shard < summaries.size(); ++shard) add_shard(total, summaries, shard);
  return total;
}

QueueTotals add_up(const QueueSummaries& summaries, Stamp now) {
  QueueTotals total{.queues = {.now = now}};
  for (std::size_t shard = 0; shard < summaries.size(); ++shard) add_shard(total, summaries, shard);
  return total;
}

Waste estimate_totals(const ShardSummaries& summaries, const PagePool& pool) {
  if (summaries.size() <= 2 * kShardsSampled) return add_up(summaries);
  Waste total;
  for (const std::size_t shard : sample_of(summaries, pool)) add_shard(total, summaries, shard);
  total.dead_bytes = total.dead_bytes * summaries.size() / kShardsSampled;
  return total;
}

QueueTotals estimate_totals(const QueueSummaries& summaries, const PagePool& pool) {
  if (summaries.size() <= 2 * kShardsSampled) return add_up(summaries, pool.stamp());
  QueueTotals total{.queues = {.now = pool.stamp()}};
  for (const std::size_t shard : sample_of(summaries, pool)) {
    // Then the items are so few that a sample says little of them.
    if (!add_shard(total, summaries, shard)) return add_up(summaries, pool.stamp());
  }
  const double scale = static_cast<double>(summaries.size()) / kShardsSampled;
  for (QueueShapes::Shape& shape : total.queues.shapes) shape.size *= scale;
  return total;
}

}  // namespace cuckood::store
