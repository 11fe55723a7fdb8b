#pragma once

#include <atomic>
#include <optional>
#include <vector>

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
  [[nodiscard]] bool has_work(Tick now) const { return group_ != groups() || soonest_ <= now; }
  [[nodiscard]] PageId find_due(Tick now);

 private:
  // A group is a run of neighbours, which tend to be of one age. It has more runs only if the limit
  // is over 256 GiB, or has been raised past 4 GiB.
  static constexpr std::size_t kPagesPerRun = 32;
  static constexpr std::size_t kFewestGroups = 1 << 12;
  static constexpr std::size_t kMostGroups = 1 << 18;

  [[nodiscard]] std::size_t groups() const { return soonest_in_group_.size(); }
  void note(PageId page, Tick due);

  PagePool& pool_;
  std::vector<std::atomic<Tick>> soonest_in_group_;  // Its size is a power of two.
  std::atomic<Tick> soonest_{kNeverTick};

  // Where the present round of searching is.
  alignas(kCacheLineBytes) std::size_t group_ = groups();
  std::optional<std::size_t> next_page_;  // Set while it is inside that group.
};

}  // namespace cuckood::store
