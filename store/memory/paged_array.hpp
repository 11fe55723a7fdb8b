#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "store/memory/page_pool.hpp"

namespace cuckood::store {

// An array made of pool pages, so that the memory limit pays for it and it needs no contiguous
// room. It is built a page at a time: plan(), then add() until it is complete().
//
// Guarded by its shard's lock, except for size() and find(), which serve prefetching.
template <class T>
class PagedArray {
 public:
  static constexpr std::size_t kPerPage = kPageBytes / sizeof(T);

  // Gives up the present pages, in constant time, and makes ready for `pages` new ones.
  void plan(PagePool& pool, std::size_t pages) {
    size_.store(0, std::memory_order_release);
    if (!pages_.empty()) pool.release(pages_.take());
    planned_pages_ = pages;
    if (pages <= directory_capacity_) return;
    directory_capacity_ = pages;
    directories_.push_back(std::make_unique<Relaxed<T*>[]>(pages));
    directory_.store(directories_.back().get(), std::memory_order_release);
  }

  // Takes over a page of zeroes.
  void add(PagePool& pool, PageId page) {
    directories_.back()[pages_.size] = reinterpret_cast<T*>(pool.bytes(page));
    pages_.push_back(pool.records(), page);
    if (complete()) size_.store(pages_.size * kPerPage, std::memory_order_release);
  }

  [[nodiscard]] bool complete() const { return pages_.size == planned_pages_; }
  [[nodiscard]] std::size_t pages() const { return pages_.size; }
  [[nodiscard]] std::size_t planned_pages() const { return planned_pages_; }
  // 0 until it is complete.
  [[nodiscard]] std::size_t size() const { return size_.load(std::memory_order_acquire); }

  T& operator[](std::size_t index) const { return page_holding(index)[index % kPerPage]; }

  // For callers without the lock, whose index is below some earlier size(). The result is null or
  // points into the pool, though perhaps at a page that has since been put to other use.
  [[nodiscard]] const T* find(std::size_t index) const {
    const T* page = page_holding(index);
    return page == nullptr ? nullptr : page + index % kPerPage;
  }

 private:
  [[nodiscard]] T* page_holding(std::size_t index) const {
    return directory_.load(std::memory_order_acquire)[index / kPerPage];
  }

  std::atomic<std::size_t> size_{0};
  std::atomic<Relaxed<T*>*> directory_{nullptr};
  // Outgrown directories are kept, since a prefetch may still be reading one. They are tiny.
  std::vector<std::unique_ptr<Relaxed<T*>[]>> directories_;
  std::size_t directory_capacity_ = 0;
  std::size_t planned_pages_ = 0;
  PageList pages_;
};

}  // namespace cuckood::store
