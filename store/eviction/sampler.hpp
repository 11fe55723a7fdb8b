#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <vector>

#include "store/base/prefetch.hpp"
#include "store/base/relaxed.hpp"
#include "store/base/sizes.hpp"
#include "store/base/spin_mutex.hpp"
#include "store/base/wakeup.hpp"
#include "store/eviction/event.hpp"

namespace cuckood::store {

// Picks the items that the policy and the curve follow, and carries their events over from the
// workers.
//
// An item is picked by its key's hash, with a chance in proportion to its size. So about the same
// number fit in a cache whatever their sizes, and large items are seen even among far more small
// ones. Thread-safe.
class Sampler {
 public:
  static constexpr double kItemsThatFit = 4000;
  static constexpr std::size_t kMaxEvents = 4096;  // More are dropped.
  static constexpr std::size_t kBatchEvents = 32;
  using Batch = std::array<Event, kBatchEvents>;

  // The number of items that a sampled one stands for.
  [[nodiscard]] static double items_behind(std::size_t bytes, double cache_bytes) {
    return std::max(cache_bytes / (kItemsThatFit * static_cast<double>(bytes)), 1.0);
  }

  // Whether a sampler for a cache of that size would pick it. A larger cache's picks are among a
  // smaller one's.
  [[nodiscard]] static bool would_pick(Hash hash, std::size_t bytes, double cache_bytes) {
    return draw_of(hash) * cache_bytes < 0x1p32 * kItemsThatFit * static_cast<double>(bytes);
  }

  // It picks nothing until start(). `reader` is signalled when events are piling up. `thinning` is
  // a power of two, by which it picks fewer items and takes less memory.
  Sampler(Wakeup& reader, std::size_t thinning)
      : reader_{reader}, thinning_{thinning}, picked_(kMostPairs / thinning) {}
  void start(double cache_bytes);
  // Also drops the events that are waiting.
  void stop();

  [[nodiscard]] bool picks(Hash hash, std::size_t bytes) const {
    return draw_of(hash) < bytes * chances_per_byte_;
  }
  // For events that have no size. It forgets keys that have long been idle.
  [[nodiscard]] bool has_picked(Hash hash) const {
    const Pair pair = picked_[hash & (picked_.size() - 1)];
    return pair.newer == fingerprint_of(hash) || pair.older == fingerprint_of(hash);
  }

  void prefetch(Hash hash) const { prefetch_for_reading(&picked_[hash & (picked_.size() - 1)]); }

  void add(const Event& event);
  [[nodiscard]] bool is_half_full() const { return is_half_full_; }
  // Moves the oldest events into the batch, if there are at least `least`, and returns them.
  [[nodiscard]] std::span<Event> take(Batch& batch, std::size_t least);

 private:
  static constexpr std::size_t kMostPairs = 1 << 15;

  struct alignas(std::uint32_t) Pair {
    std::uint16_t newer;
    std::uint16_t older;
  };

  [[nodiscard]] static std::uint32_t draw_of(Hash hash) {
    return static_cast<std::uint32_t>(hash >> 16);
  }
  [[nodiscard]] static std::uint16_t fingerprint_of(Hash hash) {
    return static_cast<std::uint16_t>(hash >> 15 | 1);
  }

  Wakeup& reader_;
  const std::size_t thinning_;
  std::vector<Relaxed<Pair>> picked_;  // Fingerprints.
  Relaxed<bool> is_half_full_;
  Relaxed<std::uint64_t> chances_per_byte_;  // Out of 2^32.

  alignas(kCacheLineBytes) SpinMutex mutex_;  // Guards writes to everything.
  std::vector<Event> ring_;
  std::size_t added_ = 0;
  std::size_t taken_ = 0;
};

}  // namespace cuckood::store
