#pragma once

#include <string>
#include <string_view>

#include "store/store.hpp"

namespace cuckood::server {

// Bytes that a connection keeps between turns. A few live on the heap; more go into the store's
// pages, where the memory limit pays for them. Empty, it holds no memory at all.
class HeldBytes {
 public:
  static constexpr std::size_t kMaxHeapBytes = 6 * 1024;

  explicit HeldBytes(store::Store& store) : many_{store} {}

  [[nodiscard]] std::size_t size() const { return few_.size() + many_.size(); }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] bool uses_pages() const { return !many_.empty(); }
  [[nodiscard]] std::size_t pages() const { return many_.capacity() / store::kPageBytes; }

  void append(std::string_view bytes) {
    if (bytes.empty()) return;
    if (!uses_pages() && size() + bytes.size() <= kMaxHeapBytes)
      return keep_few(few_ + std::string{bytes});
    many_.append(few_);
    many_.append(bytes);
    keep_few({});
  }

  void consume(std::size_t count) {
    if (count == 0) return;
    if (!uses_pages()) return keep_few(few_.substr(count));
    many_.consume(count);
    if (size() > kMaxHeapBytes) return;
    std::string rest(size(), '\0');
    copy_to(rest.data(), rest.size());
    many_.clear();
    keep_few(std::move(rest));
  }

  // Takes from the front, and returns how much.
  [[nodiscard]] std::size_t take(std::span<char> into) {
    const std::size_t size = copy_to(into.data(), into.size());
    consume(size);
    return size;
  }

  // For bytes that are short lines. Takes some whole ones from the front.
  [[nodiscard]] std::string take_lines() {
    std::string lines(store::kPageBytes, '\0');
    lines.resize(copy_to(lines.data(), lines.size()));
    lines.resize(lines.rfind('\n') + 1);
    consume(lines.size());
    return lines;
  }

  // Calls visit(std::string_view) with each piece in order, while it returns true.
  template <class Visit>
  void for_each_piece(Visit visit) const {
    if (uses_pages()) return many_.for_each_piece(visit);
    visit(std::string_view{few_});
  }

  // Copies from the front, and returns how much.
  std::size_t copy_to(char* buffer, std::size_t capacity) const {
    std::size_t copied = 0;
    for_each_piece([&](std::string_view piece) {
      copied += piece.copy(buffer + copied, capacity - copied);
      return copied < capacity;
    });
    return copied;
  }

 private:
  // Assigning would keep the old capacity.
  void keep_few(std::string bytes) {
    bytes.shrink_to_fit();
    few_.swap(bytes);
  }

  std::string few_;
  store::PageBuffer many_;
};

}  // namespace cuckood::server
