#pragma once

#include <array>
#include <mutex>

#include "store/base/key.hpp"
#include "store/base/relaxed.hpp"
#include "store/base/spin_mutex.hpp"

namespace cuckood::store {

// What a tenant's evictions cost it: its misses on keys that a little more memory would have kept.
// These are Memshare's shadow queues (Cidon et al., ATC 2017), on a sample. Thread-safe.
class Regret {
 public:
  // How many bytes of evictions it looks back over. Tenants are compared at one reach.
  void set_reach(double bytes) { bytes_per_key_ = bytes / kKeysInReach; }

  void note_eviction(Hash hash, std::size_t bytes) {
    const auto size = static_cast<double>(bytes);
    if (static_cast<std::uint32_t>(hash >> 16) * bytes_per_key_ < 0x1p32 * size) add(hash, size);
  }
  void note_miss(Hash hash) {
    if (keys_[hash % keys_.size()].fingerprint == fingerprint_of(hash)) count(hash);
  }

  // In proportion to the recent hits that one more byte would have earned.
  [[nodiscard]] double value() const;
  void fade(double part_kept);

 private:
  static constexpr std::size_t kKeysInReach = 1024;
  // A loop, or a burst that is read late, gains nothing from a little more memory but much from a
  // lot. So misses are counted within several distances, in keys.
  static constexpr std::array<std::uint32_t, 3> kDistances{kKeysInReach / 16, kKeysInReach / 4,
                                                           kKeysInReach};

  struct Evicted {
    Relaxed<std::uint32_t> fingerprint;
    std::uint32_t at = 0;
    float items = 0;  // That it stands for.
  };

  [[nodiscard]] static std::uint32_t fingerprint_of(Hash hash) {
    return static_cast<std::uint32_t>(hash >> 32 | 1);
  }
  void add(Hash hash, double bytes);
  void count(Hash hash);

  Relaxed<double> bytes_per_key_;
  std::array<Evicted, 2 * kKeysInReach> keys_;
  SpinMutex mutex_;  // Guards writes to those, and to the rest.
  std::uint32_t evicted_ = 0;
  std::array<Relaxed<double>, kDistances.size()> misses_;
};

}  // namespace cuckood::store
