#pragma once

#include <span>
#include <string_view>

#include "store/store.hpp"

namespace cuckood::store {

// A queue of bytes in the store's pages, so that the memory limit pays for what is on its way to
// or from a client. Not thread-safe. Appending may evict, so hold no shard's lock.
class Spool {
 public:
  explicit Spool(Store& store) : store_{store} {}
  ~Spool() { clear(); }
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }

  // For bytes that the server is already bound to keep.
  void append(std::string_view bytes) { static_cast<void>(append(bytes, false)); }
  // For a value to be stored. Returns false, having taken only part, if the store is full and may
  // not evict.
  [[nodiscard]] bool try_append(std::string_view bytes) { return append(bytes, true); }

  // Calls visit(std::string_view) with each piece in order, while it returns true.
  template <class Visit>
  void for_each_piece(Visit visit) const {
    const PagePool& pool = store_.pool();
    std::size_t offset = consumed_;
    std::size_t left = size_;
    for (PageId page = pages_.first; left != 0; page = pool[page].next, offset = 0) {
      const std::size_t length = std::min(left, kPageBytes - offset);
      if (!visit(std::string_view{pool.bytes(page) + offset, length})) return;
      left -= length;
    }
  }
  void consume(std::size_t bytes);
  void clear();

  // Hands over the full pages without copying. The tail stays here until the spool is next changed.
  // Nothing may have been consumed.
  [[nodiscard]] Value take_value();

 private:
  [[nodiscard]] bool append(std::string_view bytes, bool may_refuse);
  void release(PageList pages);

  Store& store_;
  PageList pages_;
  std::size_t consumed_ = 0;  // From the first page.
  std::size_t size_ = 0;
};

}  // namespace cuckood::store
