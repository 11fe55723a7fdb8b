#pragma once

#include <atomic>
#include <cstdint>

#include "store/base/prefetch.hpp"

namespace cuckood::store {

// A mutex for sections of nanoseconds to microseconds. It spins briefly, then parks, because the
// holder may have been preempted by the very thread that now waits for it.
class SpinMutex {
 public:
  void lock() {
    if (!try_lock()) lock_contended();
  }

  [[nodiscard]] bool try_lock() {
    std::uint32_t expected = kFree;
    return state_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire);
  }

  void prefetch() const { prefetch_for_writing(&state_); }

  void unlock() {
    if (state_.exchange(kFree, std::memory_order_release) == kHeldWithSleepers) state_.notify_one();
  }

 private:
  static constexpr std::uint32_t kFree = 0, kHeld = 1, kHeldWithSleepers = 2;
  static constexpr int kSpins = 128;  // A few microseconds: about what parking would cost.

  [[gnu::noinline]] void lock_contended() {
    for (int spin = 0; spin < kSpins; ++spin) {
      if (state_.load(std::memory_order_relaxed) == kFree && try_lock()) return;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("isb");
#endif
    }
    while (state_.exchange(kHeldWithSleepers, std::memory_order_acquire) != kFree) {
      state_.wait(kHeldWithSleepers, std::memory_order_relaxed);
    }
  }

  std::atomic<std::uint32_t> state_{kFree};
};

}  // namespace cuckood::store
