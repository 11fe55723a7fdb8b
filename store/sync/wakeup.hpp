#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

namespace cuckood::store {

// Tells the background thread that there is work. Signalling again before it has woken is a load.
class Wakeup {
 public:
  void signal() {
    if (signalled_.load(std::memory_order_relaxed)) return;
    {
      const std::scoped_lock lock{mutex_};
      signalled_ = true;
    }
    changed_.notify_one();
  }

  void wait_for(std::chrono::milliseconds longest) {
    std::unique_lock lock{mutex_};
    changed_.wait_for(lock, longest, [this] { return signalled_.load(); });
    signalled_ = false;
  }

 private:
  std::atomic<bool> signalled_{false};
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace cuckood::store
