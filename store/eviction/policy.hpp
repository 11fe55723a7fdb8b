#pragma once

#include <algorithm>
#include <optional>

#include "store/memory/item.hpp"

// S3-FIFO (Yang et al., SOSP 2023). A new item joins the small queue, unless the ghost filter
// recalls its key. Items that nobody reads leave from there, so a scan cannot flush the main one.

namespace cuckood::store {

// The part of the memory that the small queue should have.
//
// A tenth suits most loads. But if items are written, and read only once and much later, a tenth
// loses them all while the main queue holds items that nobody wants. So the share grows with each
// read that a longer queue would have answered, and shrinks with each that the main queue earned.
class SmallShare {
 public:
  static constexpr double kUsual = 0.1;

  // Only these keys are counted, since each count costs a cache miss.
  [[nodiscard]] static bool is_sampled(Hash hash) { return (hash >> 13) % kSampling == 0; }

  [[nodiscard]] double get() const { return share_; }
  [[nodiscard]] bool is_raised() const { return share_ > kUsual; }

  // `items` is how many the shard has.
  void note_missed_ghost(std::size_t items) { move_by(1, items); }
  // A client that refills after a miss is served better by the ghost filter, as loops show.
  void note_refilled_ghost(std::size_t items) { move_by(-1, items); }
  void note_item_saved_by_main(std::size_t items) { move_by(-kMainsWeight, items); }

 private:
  static constexpr double kMost = 0.9;
  static constexpr unsigned kSampling = 8;
  // An item in the main queue tends to be read many more times than the one that is counted.
  static constexpr double kMainsWeight = 4;

  void move_by(double items_worth, std::size_t items) {
    share_ = std::clamp(share_ + items_worth * kSampling / static_cast<double>(items + 1), kUsual,
                        kMost);
  }

  double share_ = kUsual;
};

// The queue to evict from, given the size of each in pages.
[[nodiscard]] inline Queue queue_to_evict(std::size_t small_pages, std::size_t main_pages,
                                          double small_share) {
  const auto small_pages_wanted = static_cast<double>(small_pages + main_pages) * small_share;
  return static_cast<double>(small_pages) >= small_pages_wanted ? Queue::kSmall : Queue::kMain;
}

// The frequency that an item needs to stay. It is raised only when a writer cannot wait.
inline constexpr unsigned kUsualBar = 1;

// For an item at the head of a queue: the frequency with which it rejoins the main queue, or
// nothing if it is evicted.
[[nodiscard]] inline std::optional<unsigned> second_chance(const Item& item, Queue queue,
                                                           unsigned bar) {
  if (item.frequency < bar) return std::nullopt;
  if (queue == Queue::kMain) return item.frequency - 1U;
  // The paper starts every promoted item at 0. But when a new cache first fills, all of it may be
  // promoted at once, and the hottest items would be evicted before they could be read again.
  return item.frequency == Item::kMaxFrequency ? 1 : 0;
}

// How many evictions from the small queue a shard of that many items remembers.
[[nodiscard]] inline std::size_t ghost_window(std::size_t items) { return items; }

}  // namespace cuckood::store
