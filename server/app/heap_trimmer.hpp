#pragma once

#include <algorithm>
#include <chrono>

#include "server/os/process.hpp"
#include "store/base/clock.hpp"

namespace cuckood::server {

// Dictionaries, watchers and connections count against the memory bound only while they live. The
// heap would keep their memory afterwards, while items take their share of the bound.
class HeapTrimmer {
 public:
  void trim_if_due() {
    const auto now = std::chrono::steady_clock::now();
    if (now < due_) return;
    const auto before = store::processor_time();
    return_free_heap();
    // A heap with many holes takes long, and threads that allocate wait meanwhile.
    due_ = now + std::clamp(kPausePerWork * (store::processor_time() - before), kShortestPause,
                            kLongestPause);
  }

 private:
  static constexpr int kPausePerWork = 500;
  static constexpr std::chrono::nanoseconds kShortestPause = std::chrono::milliseconds{200};
  static constexpr std::chrono::nanoseconds kLongestPause = std::chrono::seconds{2};

  std::chrono::steady_clock::time_point due_;
};

}  // namespace cuckood::server
