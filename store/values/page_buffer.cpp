#include "store/values/page_buffer.hpp"

#include <cassert>

namespace cuckood::store {

std::span<char> PageBuffer::room_at(std::size_t position, bool may_refuse) {
  const std::size_t offset = (consumed_ + position) % kPageBytes;
  if (offset == 0) {
    const auto page = reserved_.empty() ? engine_.take_transfer_page(may_refuse)
                                        : reserved_.pop_front(pool_.records());
    if (!page) return {};
    pages_.push_back(pool_.records(), *page);
  }
  return {pool_.bytes(pages_.last) + offset, kPageBytes - offset};
}

bool PageBuffer::append(std::string_view bytes, bool may_refuse) {
  while (!bytes.empty()) {
    const std::span<char> room = room_at(size_, may_refuse);
    if (room.empty()) return false;
    const std::size_t copied = bytes.copy(room.data(), room.size());
    bytes.remove_prefix(copied);
    size_ += copied;
  }
  return true;
}

bool PageBuffer::try_reserve(std::size_t bytes) {
  while (capacity() < bytes) {
    const auto page = engine_.take_transfer_page(true);
    if (!page) return false;
    reserved_.push_back(pool_.records(), *page);
  }
  return true;
}

// The pool gives out a freed value's pages last first. In their old order, many are neighbours.
void PageBuffer::reserve_in_order(std::size_t more_bytes) {
  while (capacity() < consumed_ + size_ + more_bytes) {
    const auto page = engine_.take_transfer_page(true);
    if (!page) return;
    reserved_.push_front(pool_.records(), *page);
  }
}

void PageBuffer::rewind() {
  assert(consumed_ == 0);
  reserved_.append(pool_.records(), pages_.take());
  size_ = 0;
}

void PageBuffer::release_unused_room() {
  Page* records = pool_.records();
  PageList unused;
  while (pages_.size > pages_for(consumed_ + size_)) {
    unused.push_front(records, pages_.pop_back(records));
  }
  release(unused);
}

void PageBuffer::release(PageList pages) {
  if (pages.empty()) return;
  pool_.count_transfer(-static_cast<std::ptrdiff_t>(pages.size));
  pool_.release(pages);
}

void PageBuffer::consume(std::size_t bytes) {
  if (bytes == size_) return clear();
  size_ -= bytes;
  Page* records = pool_.records();
  PageList spent;
  for (consumed_ += bytes; consumed_ >= kPageBytes; consumed_ -= kPageBytes) {
    spent.push_back(records, pages_.pop_front(records));
  }
  release(spent);
}

void PageBuffer::clear() {
  release(pages_.take());
  release(reserved_.take());
  consumed_ = size_ = 0;
}

Value PageBuffer::take_value() {
  assert(consumed_ == 0);
  PageList whole = pages_.take();
  Value value;
  size_ %= kPageBytes;
  if (size_ != 0) {
    pages_.push_back(pool_.records(), whole.pop_back(pool_.records()));
    value.tail = {pool_.bytes(pages_.last), size_};
  }
  if (!whole.empty()) value.chain = Chain{pool_, whole};
  return value;
}

}  // namespace cuckood::store
