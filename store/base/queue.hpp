#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace cuckood::store {

// Items join a queue at its end, and are judged when they reach its head.
enum class Queue : std::uint8_t {
  kTrial,    // New items that were stored after a miss.
  kWaiting,  // New items that nobody had asked for: their readers are still to come.
  kMain,     // Items that have earned another round.
  kShelter,  // Items so much smaller than the rest that keeping them costs little.
};
inline constexpr std::array kQueues{Queue::kTrial, Queue::kWaiting, Queue::kMain, Queue::kShelter};

template <class T>
struct PerQueue : std::array<T, kQueues.size()> {
  T& operator[](Queue queue) { return this->data()[static_cast<std::size_t>(queue)]; }
  const T& operator[](Queue queue) const { return this->data()[static_cast<std::size_t>(queue)]; }
};

// Orders writes: a count that rises as the cache is written to. A busy server passes 32 bits in
// weeks.
using Stamp = std::uint64_t;

// Another thread may have taken the stamp after `now` was read.
[[nodiscard]] inline Stamp age_of(Stamp stamp, Stamp now) { return stamp < now ? now - stamp : 0; }

}  // namespace cuckood::store
