#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

#include "store/base/spin_mutex.hpp"
#include "store/base/wait.hpp"
#include "store/base/wakeup.hpp"
#include "store/memory/page.hpp"
#include "store/memory/page_list.hpp"

namespace cuckood::store {

// All the memory that the limit pays for, as equal pages of one mapping. The mapping lives as long
// as the pool, so an address in it is always safe to read, if not meaningful. Thread-safe; its
// lock is the innermost one.
//
// take() does not check the limit, so that it can be called under a shard's lock. The caller
// makes up for the page afterwards (see Reclaimer), which bounds the excess to a few pages a
// thread.
class PagePool {
 public:
  // How far past the limit writers go rather than evict items that have been read.
  static constexpr std::ptrdiff_t kOverdraftPages = (2 << 20) / kPageBytes;

  // Throws std::system_error if the address space cannot be had.
  PagePool(std::size_t limit_bytes, std::size_t system_page_bytes);
  ~PagePool();
  PagePool(const PagePool&) = delete;
  PagePool& operator=(const PagePool&) = delete;

  // The page's bytes are arbitrary; its record's `opened_at` is a stamp of its own.
  [[nodiscard]] PageId take();
  void release(PageList pages);
  void release(PageId page) { release(PageList::of(records_, page)); }

  [[nodiscard]] char* bytes(PageId page) const { return bytes_ + std::size_t{page} * kPageBytes; }
  [[nodiscard]] char* address(ItemRef item) const { return bytes_ + item; }
  [[nodiscard]] Page& operator[](PageId page) const { return records_[page]; }
  [[nodiscard]] Page* records() const { return records_; }

  // Returns false, and changes nothing, if the machine does not have that much.
  [[nodiscard]] bool set_limit(std::size_t limit_bytes);
  // Memory outside the pool that the limit pays for too. It leaves fewer pages.
  enum class Outside : std::uint8_t { kBuffers, kOther };
  void add_outside_bytes(Outside use, std::ptrdiff_t bytes);
  [[nodiscard]] std::size_t outside_bytes(Outside use) const {
    return outside_bytes_[static_cast<std::size_t>(use)];
  }
  // Like take(), for a page that eviction can never win back. The counts below leave it out, as if
  // the limit were lower.
  [[nodiscard]] PageId set_aside();
  void release_aside(PageId page);
  [[nodiscard]] std::size_t limit_with_pages_aside() const { return limit_pages_; }
  [[nodiscard]] std::size_t pages_aside() const { return pages_aside_; }
  [[nodiscard]] std::size_t limit_bytes() const { return limit_bytes_; }
  [[nodiscard]] std::size_t largest_limit_bytes() const { return largest_limit_bytes_; }
  [[nodiscard]] bool is_holding_too_much() const { return resident_pages_ > limit_pages_; }
  // Its resident pages, aside or not, and what it pays for outside.
  [[nodiscard]] std::size_t bytes_in_use() const;
  [[nodiscard]] std::size_t limit_pages() const {
    // Just after the limit is lowered, more than all of it may be aside.
    return std::max(less_aside(limit_pages_), limit_pages_ / 16);
  }
  [[nodiscard]] std::size_t used_pages() const { return less_aside(used_pages_); }
  [[nodiscard]] std::size_t resident_pages() const { return less_aside(resident_pages_); }
  // Negative while the pool is into its reserve, or over its limit.
  [[nodiscard]] std::ptrdiff_t spare_pages() const {
    return limit_pages_ - reserve_pages() + loan_pages_ - used_pages_;
  }
  // It is further over its limit than writers go. On its way down to a lowered limit, that counts
  // only if take() would raise its peak.
  [[nodiscard]] bool is_exhausted() const {
    return spare_pages() < -kOverdraftPages * 3 / 2 &&
           (!is_coming_down_ || used_pages_ >= known_pages());
  }
  // A store that may not evict keeps a twentieth of the limit from its items. Otherwise, once full,
  // it would have nothing for replies, or for tables that come out larger after a restart.
  [[nodiscard]] std::size_t reserve_pages() const { return keeps_reserve_ ? limit_pages_ / 20 : 0; }
  void keep_reserve() { keeps_reserve_ = true; }
  // Until the next call, that many more pages count as spare.
  void lend(std::size_t pages) { loan_pages_ = pages; }
  // Pages below this id have been used at some time, and have records.
  [[nodiscard]] PageId known_pages() const { return known_pages_.load(std::memory_order_acquire); }
  // The number of pages handed out, which orders writes across shards.
  [[nodiscard]] Stamp stamp() const { return stamp_; }
  // Has that many seem to have been handed out. No other thread may be using the pool.
  void skip_stamps(Stamp count) { stamp_ += count; }

  [[nodiscard]] std::size_t transfer_pages() const { return transfer_pages_; }
  void count_transfer(std::ptrdiff_t pages) {
    transfer_pages_ += pages;
    if (pages < 0) announce_room();
  }
  // Calls that once, when a page is next released or leaves a transfer, or the limit is moved. Null
  // calls it off.
  void wake_when_there_is_room(const Waker* wake) { awaits_room_ = wake; }

  // From now on memory is taken up to the limit, and should be kept even if it is idle.
  void preallocate() { preallocates_ = true, growth_.signal(); }
  // Also gives back what was faulted in ahead.
  void stop_preallocating() { preallocates_ = false, stop_growing_ahead(); }
  [[nodiscard]] bool preallocates() const { return preallocates_; }

  // Background steps. Each returns whether it did anything. The first is for one thread only.
  bool fault_in_ahead();
  bool return_free_page_to_system();
  bool preallocate_returned_page();
  bool resume_huge_pages();
  // Tells the kernel of a change to the use of huge pages that had to wait for fault_in_ahead().
  void give_overdue_advice();
  // Signalled when fault_in_ahead() has work.
  [[nodiscard]] Wakeup& growth() { return growth_; }

 private:
  void announce_room() {
    if (awaits_room_ == nullptr) return;
    if (const Waker* wake = awaits_room_.exchange(nullptr)) (*wake)();
  }

  [[nodiscard]] std::size_t less_aside(std::size_t pages) const {
    const std::size_t aside = pages_aside_.load(std::memory_order_relaxed);
    return pages - std::min(pages, aside);
  }
  [[nodiscard]] std::size_t outside_bytes_paid_for() const;
  void count_limit_pages();
  void advise_huge_pages(bool has_holes);
  void stop_growing_ahead();
  // Under the lock, or a writer could take a page that is about to be wiped.
  void give_back_faulted_pages(std::size_t from);
  void return_to_system(std::size_t first, std::size_t count) const;

  char* bytes_ = nullptr;
  Page* records_ = nullptr;
  const PageId pages_per_system_page_;
  const std::size_t largest_limit_bytes_;
  const std::size_t reserved_bytes_;
  void* mapping_ = nullptr;
  std::size_t mapping_bytes_ = 0;
  Relaxed<std::size_t> limit_bytes_;
  std::array<Relaxed<std::size_t>, 2> outside_bytes_;
  std::atomic<const Waker*> awaits_room_{nullptr};
  std::atomic<std::size_t> pages_aside_{0};
  Relaxed<std::size_t> limit_pages_;
  Relaxed<bool> keeps_reserve_;
  Relaxed<bool> preallocates_;
  Relaxed<std::size_t> loan_pages_;
  std::mutex advice_mutex_;  // Orders changes to the limit and to the use of huge pages.
  Relaxed<bool> has_holes_;
  std::mutex fault_mutex_;  // Held during a fault ahead. Other threads must not wait for it.
  Relaxed<bool> is_advice_overdue_;
  std::mutex returning_mutex_;  // Or two threads could each hold a half of a system page.

  alignas(kCacheLineBytes) SpinMutex mutex_;  // Guards the fields below.
  PageList free_;      // Resident. The last is the most likely to be in the processor's cache.
  PageList returned_;  // Free, and given back to the system once all of its system page is.
  Relaxed<std::size_t> used_pages_;
  Relaxed<bool> is_coming_down_;
  Relaxed<std::size_t> resident_pages_;
  Relaxed<Stamp> stamp_;
  Relaxed<std::size_t> faulted_pages_;
  std::atomic<PageId> known_pages_{0};

  alignas(kCacheLineBytes) std::atomic<std::size_t> transfer_pages_{0};
  Wakeup growth_;
};

}  // namespace cuckood::store
