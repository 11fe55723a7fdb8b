#pragma once

#include <array>
#include <mutex>

#include "client/bench/settings.hpp"

namespace cuckood::bench {

// Tells which values of a key are too old to be read, from what a run has written. Thread-safe.
//
// Writes that overlap may be applied in any order, so they share a version. Once one of them has
// been acknowledged, the earlier versions are stale.
class Versions {
 public:
  // Keys with higher numbers are not followed.
  static constexpr std::uint64_t kMostKeys = 4'000'000;

  explicit Versions(const Workload& workload);

  // Returns the version to write. A write whose outcome never becomes known is never ended.
  [[nodiscard]] std::uint64_t begin_write(std::uint64_t key);
  void end_write(std::uint64_t key, std::uint64_t version, bool was_applied);

  // For a read that is sent now.
  [[nodiscard]] std::uint64_t oldest_allowed(std::uint64_t key);

 private:
  struct Key {
    std::uint64_t newest = 0;
    std::uint64_t oldest_allowed = 0;
    std::uint32_t writes_in_flight = 0;
  };

  [[nodiscard]] std::mutex& mutex_for(std::uint64_t key) { return mutexes_[key % mutexes_.size()]; }

  const std::uint64_t first_;  // Above those of earlier runs.
  std::vector<Key> keys_;
  std::array<std::mutex, 1024> mutexes_;
};

}  // namespace cuckood::bench
