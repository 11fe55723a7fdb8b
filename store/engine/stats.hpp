#pragma once

#include <vector>

#include "store/shard/counts.hpp"

namespace cuckood::store {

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
