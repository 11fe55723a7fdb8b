#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string_view>

namespace cuckood::client {

// First in, first out, in one piece of memory. It allocates only to grow, and its owner bounds it.
// Adding invalidates pointers into it; consuming does not.
template <typename T>
class Queue {
 public:
  [[nodiscard]] bool empty() const { return head_ == tail_; }
  [[nodiscard]] std::size_t size() const { return tail_ - head_; }
  [[nodiscard]] std::size_t room() const { return capacity_ - tail_; }
  [[nodiscard]] T& front() { return items_[head_]; }
  [[nodiscard]] const T* data() const { return items_.get() + head_; }

  // Returns room for at least `count` more, to be filled and then committed.
  [[nodiscard]] T* prepare(std::size_t count) {
    if (room() < count) make_room(count);
    return items_.get() + tail_;
  }
  void commit(const T* end) { tail_ = end - items_.get(); }

  void push(const T& item) {
    *prepare(1) = item;
    ++tail_;
  }

  void consume(std::size_t count) {
    head_ += count;
    if (empty()) clear();
  }
  void clear() { head_ = tail_ = 0; }

 private:
  void make_room(std::size_t count) {
    const std::size_t used = size();
    // Sliding only when that frees as much as it copies keeps the cost per item constant.
    if (head_ >= used && capacity_ >= used + count) {
      std::copy_n(data(), used, items_.get());
    } else {
      capacity_ = 2 * used + count;
      auto larger = std::make_unique_for_overwrite<T[]>(capacity_);
      std::copy_n(data(), used, larger.get());
      items_ = std::move(larger);
    }
    head_ = 0;
    tail_ = used;
  }

  std::unique_ptr<T[]> items_;
  std::size_t capacity_ = 0;
  std::size_t head_ = 0;
  std::size_t tail_ = 0;
};

using Bytes = Queue<char>;

inline std::string_view view(const Bytes& bytes) { return {bytes.data(), bytes.size()}; }

inline void append(Bytes& bytes, std::string_view text) {
  bytes.commit(std::copy(text.begin(), text.end(), bytes.prepare(text.size())));
}

}  // namespace cuckood::client
