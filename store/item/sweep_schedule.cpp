#include "store/item/sweep_schedule.hpp"

#include <algorithm>
#include <bit>

namespace cuckood::store {
namespace {

void bring_forward(std::atomic<Tick>& deadline, Tick due) {
  Tick seen = deadline.load();
  while (due < seen && !deadline.compare_exchange_weak(seen, due)) {
  }
}

}  // namespace

SweepSchedule::SweepSchedule(PagePool& pool)
    : pool_{pool},
      soonest_in_group_(std::clamp(std::bit_ceil(pool.limit_pages() / kPagesPerRun), kFewestGroups,
                                   kMostGroups)) {
  for (std::atomic<Tick>& soonest : soonest_in_group_) soonest = kNeverTick;
}

void SweepSchedule::set(PageId page, Tick due) {
  pool_[page].sweep_at = due;
  // Either a round sees the page's new time, or this sees that the round has cleared the group's.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  note(page, due);
}

void SweepSchedule::note(PageId page, Tick due) {
  bring_forward(soonest_in_group_[(page / kPagesPerRun) & (groups() - 1)], due);
  bring_forward(soonest_, due);
}

// A round clears each time that has come, and works it out afresh from what lies beneath it.
PageId SweepSchedule::find_due(Tick now) {
  constexpr std::size_t kMostLooks = 1024;
  if (group_ == groups()) {
    soonest_ = kNeverTick;
    group_ = 0;
  }
  for (std::size_t looks = 0; looks < kMostLooks && group_ != groups(); ++looks) {
    if (!next_page_) {
      if (const Tick due = soonest_in_group_[group_]; due > now) {
        bring_forward(soonest_, due);
        ++group_;
        continue;
      }
      soonest_in_group_[group_] = kNeverTick;
      next_page_ = group_ * kPagesPerRun;
    }
    if (*next_page_ >= pool_.known_pages()) {
      next_page_.reset();
      ++group_;
      continue;
    }
    const auto page = static_cast<PageId>((*next_page_)++);
    if (*next_page_ % kPagesPerRun == 0) *next_page_ += (groups() - 1) * kPagesPerRun;
    const Tick due = pool_[page].sweep_at;
    if (due <= now) return page;
    note(page, due);
  }
  return kNoPage;
}

}  // namespace cuckood::store
