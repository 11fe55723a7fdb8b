#pragma once

#include <atomic>

namespace cuckood::store {

// A value with one writer at a time, which other threads may read without the writer's lock.
// They get a recent value and no ordering. It costs the same as a plain variable.
template <class T>
class Relaxed {
 public:
  Relaxed() = default;
  Relaxed(T value) : value_{value} {}
  Relaxed(const Relaxed& other) : value_{other.get()} {}

  [[nodiscard]] T get() const { return value_.load(std::memory_order_relaxed); }
  operator T() const { return get(); }

  Relaxed& operator=(T value) {
    value_.store(value, std::memory_order_relaxed);
    return *this;
  }
  Relaxed& operator=(const Relaxed& other) {
    *this = other.get();
    return *this;
  }
  Relaxed& operator+=(T more) { return *this = static_cast<T>(get() + more); }
  Relaxed& operator-=(T less) { return *this = static_cast<T>(get() - less); }
  Relaxed& operator++() { return *this += 1; }

 private:
  std::atomic<T> value_{};
};

}  // namespace cuckood::store
