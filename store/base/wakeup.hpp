#pragma once

#include <semaphore.h>

#include <atomic>
#include <chrono>

namespace cuckood::store {

// Tells one background thread that there is work. Signalling never waits for that thread, and doing
// it again before it has woken is a load.
class Wakeup {
 public:
  Wakeup() { sem_init(&semaphore_, 0, 0); }
  ~Wakeup() { sem_destroy(&semaphore_); }

  void signal() {
    if (!signalled_.load() && !signalled_.exchange(true)) sem_post(&semaphore_);
  }

  void wait_for(std::chrono::milliseconds longest) {
    const auto until = (std::chrono::steady_clock::now() + longest).time_since_epoch();
    const auto seconds = std::chrono::floor<std::chrono::seconds>(until);
    const timespec deadline{seconds.count(), std::chrono::nanoseconds{until - seconds}.count()};
    if (sem_clockwait(&semaphore_, CLOCK_MONOTONIC, &deadline) == 0) signalled_ = false;
  }

 private:
  std::atomic<bool> signalled_{false};
  sem_t semaphore_;
};

}  // namespace cuckood::store
