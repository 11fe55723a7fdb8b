#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "store/memory/page_pool.hpp"

namespace cuckood::store {

// Finds the pages that are due to be swept for expired items, without looking at every page. It
// keeps the soonest time of each group of pages, and of all of them.
class SweepSchedule {
 public:
  explicit SweepSchedule(PagePool& pool);

  // For the page's owner. Thread-safe.
  void set(PageId page, Tick due);

  // These are for one thread. If there is work, find_due() does a few microseconds of it, and may
  // return a page. Its time must be set() again, or it is forgotten.
  [[nodiscard]] bool has_work(Tick now) const { return group_ != kGroups || soonest_ <= now; }
  [[nodiscard]] PageId find_due(Tick now);

 private:
  // A group is made of runs of neighbours, which tend to be of one age. Up to 4 GiB it has one.
  static constexpr std::size_t kGroups = 4096;
  static constexpr std::size_t kPagesPerRun = 32;

  void note(PageId page, Tick due);

  PagePool& pool_;
  std::atomic<Tick> soonest_{kNeverTick};
  alignas(kCacheLineBytes) std::array<std::atomic<Tick>, kGroups> soonest_in_group_;

  // Where the present round of searching is.
  std::size_t group_ = kGroups;
  std::optional<std::size_t> next_page_;  // Set while it is inside that group.
};

}  // namespace cuckood::store
