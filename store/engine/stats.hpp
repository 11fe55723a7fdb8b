#pragma once

#include <vector>

#include "store/base/clock.hpp"
#include "store/shard/counts.hpp"

namespace cuckood::store {

// Of a tenant's items in RAM.
struct TenantStats {
  std::uint64_t items = 0;
  std::uint64_t bytes = 0;
  std::uint64_t held_bytes = 0;  // With their part of the tables, as the reserve counts them.
  std::uint64_t reserve_bytes = 0;
  std::uint64_t evictions = 0;
  Tick evicted_at = 0;
  std::uint32_t evicted_idle_seconds = 0;  // Of the item that was evicted then.

  void add(const TenantStats& more) {
    items += more.items;
    bytes += more.bytes;
    held_bytes += more.held_bytes;
    reserve_bytes += more.reserve_bytes;
    evictions += more.evictions;
    if (more.evicted_at <= evicted_at) return;
    evicted_at = more.evicted_at;
    evicted_idle_seconds = more.evicted_idle_seconds;
  }
};

// Each shard is read under its own lock, so the sums are not of one instant.
struct Stats : StoreCounts {
  std::uint64_t oldest_idle_seconds = 0;  // Of the item next in line for eviction.
  std::uint64_t evicted_with_expiry = 0;
  std::uint64_t item_pages = 0;
  std::string_view eviction_rule;
  double eviction_share = 0;     // What new items hold while they are evicted early, or else 1.
  double compression_ratio = 1;  // Of the values that are compressed.
  double seconds_compressing = 0;
  double seconds_expanding = 0;
  double seconds_training = 0;
  std::uint64_t items_only_on_disk = 0;  // "curr_items" counts those in RAM.
  std::vector<TenantStats> tenants;      // By id.
  // Those that are listed only while their feature is in use.
  std::vector<std::pair<StatDefinition, std::uint64_t>> optional;

  // 0 if it is not listed.
  [[nodiscard]] std::uint64_t optional_count(std::string_view name) const {
    for (const auto& [definition, count] : optional) {
      if (definition.name == name) return count;
    }
    return 0;
  }
};

}  // namespace cuckood::store
