#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <vector>

#include "store/memory/page_pool.hpp"

namespace cuckood::store {

// An array made of pool pages, so that the memory limit pays for it and it needs no contiguous
// room. It is built a page at a time: plan(), then add() until it is complete().
//
// Guarded by its shard's lock, except for size() and [], which also serve prefetching.
template <class T>
class PagedArray {
 public:
  static constexpr std::size_t kPerPage = kPageBytes / sizeof(T);

  // Gives up the present pages, in constant time, and makes ready for `pages` new ones.
  void plan(PagePool& pool, std::size_t pages) {
    size_.store(0, std::memory_order_release);
    if (!pages_.empty()) pool.release(pages_.take());
    if (planned_pages_ > directory_capacity_) directories_.pop_back();  // Never completed.
    planned_pages_ = pages;
    if (pages <= directory_capacity_) return;
    // Left untouched, or the time under the lock would grow with the array.
    directories_.push_back(std::make_unique_for_overwrite<T*[]>(pages));
  }

  // Takes over a page of zeroes.
  void add(PagePool& pool, PageId page) {
    T** directory = directories_.back().get();
    std::atomic_ref{directory[pages_.size]}.store(reinterpret_cast<T*>(pool.bytes(page)),
                                                  std::memory_order_relaxed);
    pages_.push_back(pool.records(), page);
    if (!complete()) return;
    directory_capacity_ = std::max(directory_capacity_, pages_.size);
    directory_.store(directory, std::memory_order_release);
    size_.store(pages_.size * kPerPage, std::memory_order_release);
  }

  [[nodiscard]] bool complete() const { return pages_.size == planned_pages_; }
  [[nodiscard]] std::size_t pages() const { return pages_.size; }
  [[nodiscard]] std::size_t planned_pages() const { return planned_pages_; }
  // 0 until it is complete.
  [[nodiscard]] std::size_t size() const { return size_.load(std::memory_order_acquire); }

  // Without the lock, an index below some earlier size() gives a place in the pool, though perhaps
  // in a page that has since been put to other use.
  T& operator[](std::size_t index) const {
    T** directory = directory_.load(std::memory_order_acquire);
    return std::atomic_ref{directory[index / kPerPage]}.load(
        std::memory_order_relaxed)[index % kPerPage];
  }

 private:
  std::atomic<std::size_t> size_{0};
  std::atomic<T**> directory_{nullptr};  // The largest that has been complete.
  // Outgrown directories are kept, since a prefetch may still be reading one. They are tiny.
  std::vector<std::unique_ptr<T*[]>> directories_;
  std::size_t directory_capacity_ = 0;
  std::size_t planned_pages_ = 0;
  PageList pages_;
};

}  // namespace cuckood::store
