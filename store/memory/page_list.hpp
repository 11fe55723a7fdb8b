#pragma once

#include <utility>

#include "store/memory/page.hpp"

namespace cuckood::store {

// Pages linked through their records. Every operation takes constant time. `records` is the
// pool's array of them.
struct PageList {
  PageId first = kNoPage;
  PageId last = kNoPage;
  std::size_t size = 0;

  static PageList of(Page* records, PageId page) {
    records[page].next = records[page].previous = kNoPage;
    return {page, page, 1};
  }

  [[nodiscard]] bool empty() const { return size == 0; }

  void append(Page* records, PageList other) {
    if (other.empty()) return;
    records[other.first].previous = last;
    (empty() ? first : records[last].next) = other.first;
    last = other.last;
    size += other.size;
  }

  void push_back(Page* records, PageId page) { append(records, of(records, page)); }

  void push_front(Page* records, PageId page) {
    empty() ? push_back(records, page) : insert_before(records, first, page);
  }

  void insert_before(Page* records, PageId follower, PageId page) {
    records[page].next = follower;
    records[page].previous = std::exchange(records[follower].previous, page);
    (follower == first ? first : records[records[page].previous].next) = page;
    ++size;
  }

  void remove(Page* records, PageId page) {
    const Page& record = records[page];
    (page == first ? first : records[record.previous].next) = record.next;
    (page == last ? last : records[record.next].previous) = record.previous;
    --size;
  }

  PageId pop_front(Page* records) {
    const PageId page = first;
    remove(records, page);
    return page;
  }

  PageId pop_back(Page* records) {
    const PageId page = last;
    remove(records, page);
    return page;
  }

  [[nodiscard]] PageList take() { return std::exchange(*this, {}); }
};

}  // namespace cuckood::store
