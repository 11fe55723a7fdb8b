#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "store/base/tenant_id.hpp"

namespace cuckood::store {

enum class Stage : std::uint8_t {
  kTrial,    // New items that were stored after a miss.
  kWaiting,  // New items that nobody had asked for: their readers are still to come.
  kMain,     // Items that have earned another round.
};
inline constexpr std::size_t kStages = 3;

// Items are of like size within a band. Each band ends at four times the size of the one before.
inline constexpr std::size_t kBands = 7;
inline constexpr std::size_t kFirstBandEnd = 256;
[[nodiscard]] constexpr std::size_t band_of(std::size_t bytes) {
  return std::min<std::size_t>((std::bit_width(bytes / kFirstBandEnd) + 1) / 2, kBands - 1);
}

// Items join a queue at its end, and are judged when they reach its head. Each tenant has its
// own, but a policy sees only one tenant's, and so leaves the tenant out.
class Queue {
 public:
  constexpr Queue() = default;
  constexpr Queue(Stage stage, std::size_t band)
      : number_{static_cast<std::uint8_t>(band * kStages + static_cast<std::size_t>(stage))} {}

  [[nodiscard]] constexpr Stage stage() const { return static_cast<Stage>(number_ % kStages); }
  [[nodiscard]] constexpr std::size_t band() const { return number_ / kStages; }
  [[nodiscard]] constexpr std::size_t number() const { return number_; }
  [[nodiscard]] constexpr TenantId tenant() const { return tenant_; }
  [[nodiscard]] constexpr Queue of(TenantId tenant) const {
    Queue same = *this;
    same.tenant_ = tenant;
    return same;
  }
  bool operator==(const Queue&) const = default;

 private:
  std::uint8_t number_ = 0;
  TenantId tenant_ = kOtherKeys;
};

inline constexpr auto kQueues = [] {
  std::array<Queue, kBands * kStages> queues;
  for (std::size_t i = 0; i < queues.size(); ++i)
    queues[i] = {static_cast<Stage>(i % kStages), i / kStages};
  return queues;
}();

// For the queues of one tenant.
template <class T>
struct PerQueue : std::array<T, kQueues.size()> {
  T& operator[](Queue queue) { return this->data()[queue.number()]; }
  const T& operator[](Queue queue) const { return this->data()[queue.number()]; }
};

// Most queues are empty, so code that runs often goes through only those in use.
class QueueSet {
 public:
  void add(Queue queue) { bits_ |= 1U << queue.number(); }
  [[nodiscard]] bool has(Queue queue) const { return (bits_ >> queue.number() & 1) != 0; }

  // It is its own iterator.
  [[nodiscard]] QueueSet begin() const { return *this; }
  [[nodiscard]] static QueueSet end() { return {}; }
  Queue operator*() const { return kQueues[std::countr_zero(bits_)]; }
  void operator++() { bits_ &= bits_ - 1; }
  bool operator==(const QueueSet&) const = default;

 private:
  std::uint32_t bits_ = 0;
  static_assert(kQueues.size() <= 32);
};

// Orders writes: a count that rises as the cache is written to. A busy server passes 32 bits in
// weeks.
using Stamp = std::uint64_t;

// Another thread may have taken the stamp after `now` was read.
[[nodiscard]] inline Stamp age_of(Stamp stamp, Stamp now) { return stamp < now ? now - stamp : 0; }

}  // namespace cuckood::store
