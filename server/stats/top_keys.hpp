#pragma once

#include <array>
#include <mutex>
#include <string>
#include <vector>

#include "store/base/clock.hpp"
#include "store/base/random.hpp"

namespace cuckood::server {

// Which keys take the most of some amount, such as requests, on one worker and in about the last
// two seconds. It samples about a thousand times a second, whatever the load, into a fixed table
// (Space-Saving: Metwally, Agrawal and El Abbadi, 2005), which finds any key with over 1/64 of it.
class TopKeys {
 public:
  struct Share {
    std::string key;
    double per_second = 0;
  };
  struct Reading {
    std::vector<Share> keys;
    double total_per_second = 0;
  };

  // For the worker alone.
  void count(const store::Key& key, std::size_t amount, store::Tick now) {
    unsampled_ += amount;
    // Each tick starts with a sample, so that a gap chosen under load does not outlast the load.
    if (unsampled_ >= gap_ || now != sampled_at_) sample(key, amount, now);
  }

  // For any thread.
  [[nodiscard]] Reading read(store::Tick now) const;

 private:
  static constexpr std::size_t kKeys = 64;

  struct Tally {
    store::Hash hash = 0;
    double most = 0;   // Counting what the key before it in this place had.
    double least = 0;  // Its own.
  };

  void sample(const store::Key& key, std::size_t amount, store::Tick now);

  std::size_t unsampled_ = 0;
  std::size_t gap_ = 0;
  store::Tick sampled_at_ = 0;  // Written under the lock.
  store::Random random_{0};

  mutable std::mutex mutex_;  // Guards the rest.
  double total_ = 0;
  std::array<Tally, kKeys> tallies_;
  std::array<std::string, kKeys> keys_;
};

// The leading keys of several workers together, largest first. Keys with under 1% are left out.
[[nodiscard]] TopKeys::Reading leaders_of(const std::vector<TopKeys::Reading>& readings,
                                          std::size_t count);

}  // namespace cuckood::server
