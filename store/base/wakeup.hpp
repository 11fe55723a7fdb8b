#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdint>

namespace cuckood::store {

// Tells background threads that there is work. Signalling never waits for them, and doing it again
// before one has woken is a load.
//
// A futex, since musl can time a semaphore only by the wall clock, which may be set back.
class Wakeup {
 public:
  void signal(int threads = 1) {
    if (signalled_.load() == 0 && signalled_.exchange(1) == 0)
      syscall(SYS_futex, &signalled_, FUTEX_WAKE_PRIVATE, threads);
  }

  void wait_for(std::chrono::milliseconds longest) {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(longest);
    const timespec timeout{seconds.count(), std::chrono::nanoseconds{longest - seconds}.count()};
    syscall(SYS_futex, &signalled_, FUTEX_WAIT_PRIVATE, 0, &timeout);
    signalled_.exchange(0);  // Not a store, so that the signaller's writes are seen.
  }

 private:
  std::atomic<std::uint32_t> signalled_{0};
};

}  // namespace cuckood::store
