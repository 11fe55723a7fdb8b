#include "store/spool.hpp"

#include <cassert>

namespace cuckood::store {

std::span<char> Spool::room_at(std::size_t position, bool may_refuse) {
  PagePool& pool = store_.pool();
  const std::size_t offset = (consumed_ + position) % kPageBytes;
  if (offset == 0) {
    const auto page = reserved_.empty() ? store_.take_transfer_page(may_refuse)
                                        : reserved_.pop_front(pool.records());
    if (!page) return {};
    pages_.push_back(pool.records(), *page);
  }
  return {pool.bytes(pages_.last) + offset, kPageBytes - offset};
}

bool Spool::append(std::string_view bytes, bool may_refuse) {
  while (!bytes.empty()) {
    const std::span<char> room = room_at(size_, may_refuse);
    if (room.empty()) return false;
    const std::size_t copied = bytes.copy(room.data(), room.size());
    bytes.remove_prefix(copied);
    size_ += copied;
  }
  return true;
}

bool Spool::try_reserve(std::size_t bytes) {
  while (capacity() < bytes) {
    const auto page = store_.take_transfer_page(true);
    if (!page) return false;
    reserved_.push_back(store_.pool().records(), *page);
  }
  return true;
}

void Spool::rewind() {
  assert(consumed_ == 0);
  reserved_.append(store_.pool().records(), pages_.take());
  size_ = 0;
}

void Spool::release_unused_room() {
  Page* records = store_.pool().records();
  PageList unused;
  while (pages_.size > pages_for(consumed_ + size_)) {
    unused.push_back(records, pages_.pop_back(records));
  }
  release(unused);
}

void Spool::release(PageList pages) {
  if (pages.empty()) return;
  store_.pool().count_transfer(-static_cast<std::ptrdiff_t>(pages.size));
  store_.pool().release(pages);
}

void Spool::consume(std::size_t bytes) {
  if (bytes == size_) return clear();
  size_ -= bytes;
  Page* records = store_.pool().records();
  PageList spent;
  for (consumed_ += bytes; consumed_ >= kPageBytes; consumed_ -= kPageBytes) {
    spent.push_back(records, pages_.pop_front(records));
  }
  release(spent);
}

void Spool::clear() {
  release(pages_.take());
  release(reserved_.take());
  consumed_ = size_ = 0;
}

Value Spool::take_value() {
  assert(consumed_ == 0);
  PagePool& pool = store_.pool();
  PageList whole = pages_.take();
  Value value;
  size_ %= kPageBytes;
  if (size_ != 0) {
    pages_.push_back(pool.records(), whole.pop_back(pool.records()));
    value.tail = {pool.bytes(pages_.last), size_};
  }
  if (!whole.empty()) value.chain = Chain{pool, whole};
  return value;
}

}  // namespace cuckood::store
