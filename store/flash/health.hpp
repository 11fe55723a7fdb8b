#pragma once

#include <atomic>

#include "store/base/clock.hpp"

namespace cuckood::store {

// Tells a disk that has failed from one that stumbles, by one kind of its work. Thread-safe.
class FailureRun {
 public:
  static constexpr std::uint32_t kFailures = 100;
  static constexpr std::uint32_t kStallWeight = 20;  // Each has held up a client.
  static constexpr std::uint32_t kSeconds = 10;

  void end() {
    if (failures_ != 0) failures_ = 0;
  }
  // Returns true if there have been so many, for so long, with no success between.
  [[nodiscard]] bool add_failure(Now now, std::uint32_t weight) {
    if (failures_ == 0) began_at_ = now.tick;
    return (failures_ += weight) >= kFailures && now.seconds_since(began_at_) >= kSeconds;
  }

 private:
  std::atomic<std::uint32_t> failures_{0};
  std::atomic<Tick> began_at_{0};
};

}  // namespace cuckood::store
