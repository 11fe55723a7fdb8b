#pragma once

#include <algorithm>
#include <cmath>
#include <mutex>
#include <string>
#include <vector>

#include "store/base/relaxed.hpp"
#include "store/base/sizes.hpp"

namespace cuckood::store {

// The keys of a fair sample of some kind of event, however many there have been. Each event draws a
// number, and those with the lowest are kept. Thread-safe.
class KeySample {
 public:
  static constexpr std::size_t kKeys = 4096;

  // For one thread at a time. Steps of the golden ratio are spread evenly over any repeating
  // pattern.
  struct Dice {
    std::uint64_t draw() { return state += 0x9e3779b97f4a7c15; }
    std::uint64_t state = 0;
  };

  void count(Dice& dice, std::string_view key, bool mark = false) {
    if (const std::uint64_t draw = dice.draw(); draw < bar_) [[unlikely]]
      add({draw, std::string{key}, mark});
  }

  // Calls visit(key, mark, events that it stands for). Returns how far a sum of those may be off,
  // 19 times in 20.
  template <class Visit>
  double for_each(Visit visit) const {
    const std::scoped_lock lock{mutex_};
    const double weight = 0x1p64 / static_cast<double>(bar_.get());
    for (const Kept& each : heap_) visit(each.key, each.mark, weight);
    return 2 * std::sqrt(static_cast<double>(heap_.size()) * weight * (weight - 1));
  }

  void clear() {
    const std::scoped_lock lock{mutex_};
    heap_.clear();
    bar_ = UINT64_MAX;
  }

 private:
  struct Kept {
    std::uint64_t draw;
    std::string key;
    bool mark;
  };

  [[gnu::noinline]] void add(Kept kept) {
    const std::scoped_lock lock{mutex_};
    if (kept.draw >= bar_) return;
    heap_.reserve(kKeys);
    heap_.push_back(std::move(kept));
    std::ranges::push_heap(heap_, {}, &Kept::draw);
    if (heap_.size() < kKeys) return;
    bar_ = heap_.front().draw;
    std::ranges::pop_heap(heap_, {}, &Kept::draw);
    heap_.pop_back();
  }

  alignas(kCacheLineBytes) Relaxed<std::uint64_t> bar_ = UINT64_MAX;
  mutable std::mutex mutex_;
  std::vector<Kept> heap_;
};

}  // namespace cuckood::store
