#include "store/flash/tier.hpp"

namespace cuckood::store {

std::pair<FlashCounts, std::uint64_t> FlashTier::stats() {
  constexpr std::uint64_t kMemcachedPageBytes = 64 << 20;
  FlashCounts sum;
  sum.add(counts_);
  std::uint64_t in_ram = 0;
  for (Partition& partition : partitions_) {
    const std::scoped_lock lock{partition.mutex};
    const FlashIndex::Totals& totals = partition.index.totals();
    sum["extstore_objects_used"] += totals.entries;
    sum["extstore_bytes_used"] += totals.bytes;
    sum["extstore_objects_evicted"] += totals.evicted;
    sum["extstore_bytes_evicted"] += totals.evicted_bytes;
    in_ram += totals.in_ram;
  }
  const std::uint64_t filled = std::min(log_.head(), log_.capacity());
  const auto pages = [&](std::uint64_t bytes) {
    return (bytes + kMemcachedPageBytes - 1) / kMemcachedPageBytes;
  };
  sum["get_extstore"] =
      sum["recache_from_extstore"] + sum["miss_from_extstore"] + sum["extstore_heads_read"];
  sum["extstore_bytes_buffered"] = log_.unwritten_bytes();
  sum["extstore_memory_pressure"] = sum["extstore_bytes_buffered"] * 100 / log_.buffer_bytes();
  sum["extstore_deleted_prefixes"] = deleted_prefixes.size();
  sum["extstore_failed"] = has_failed_ ? 1 : 0;
  sum["extstore_memory_bytes"] = buffer_bytes() + pool_.pages_aside() * kPageBytes;
  sum["extstore_limit_maxbytes"] = log_.capacity();
  sum["extstore_bytes_used"] = std::min(sum["extstore_bytes_used"], filled);
  sum["extstore_bytes_fragmented"] = filled - sum["extstore_bytes_used"];
  sum["extstore_page_allocs"] = pages(log_.head());
  sum["extstore_page_evictions"] = pages(log_.head()) - pages(filled);
  sum["extstore_pages_used"] = pages(filled);
  sum["extstore_pages_free"] = pages(log_.capacity()) - pages(filled);
  return {sum, sum["extstore_objects_used"] - in_ram};
}

void FlashTier::reset_counts() {
  for (auto& count : counts_.numbers) count = 0;
  for (Partition& partition : partitions_) {
    const std::scoped_lock lock{partition.mutex};
    partition.index.totals().evicted = partition.index.totals().evicted_bytes = 0;
  }
}

}  // namespace cuckood::store
