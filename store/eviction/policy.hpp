#pragma once

#include <optional>

#include "store/memory/item.hpp"

// S3-FIFO (Yang et al., SOSP 2023). A new item joins the small queue, unless the ghost filter
// recalls its key. Items that nobody reads leave from there, so a scan cannot flush the main one.

namespace cuckood::store {

inline constexpr std::size_t kSmallPercent = 10;

// The queue to evict from, given the size of each in pages.
[[nodiscard]] inline Queue queue_to_evict(std::size_t small_pages, std::size_t main_pages) {
  const bool small_is_over = small_pages * 100 >= (small_pages + main_pages) * kSmallPercent;
  return small_is_over ? Queue::kSmall : Queue::kMain;
}

// The frequency that an item needs to stay. It is raised only when a writer cannot wait.
inline constexpr unsigned kUsualBar = 1;

// For an item at the head of a queue: the frequency with which it rejoins the main queue, or
// nothing if it is evicted.
[[nodiscard]] inline std::optional<unsigned> second_chance(const Item& item, Queue queue,
                                                           unsigned bar) {
  if (item.frequency < bar) return std::nullopt;
  return queue == Queue::kSmall ? 0 : item.frequency - 1U;
}

// How many evictions from the small queue a shard of that many items remembers.
[[nodiscard]] inline std::size_t ghost_window(std::size_t items) { return items; }

}  // namespace cuckood::store
