#pragma once

#include <array>
#include <bit>

#include "store/base/queue.hpp"

namespace cuckood::store {

// What a cache's recent traffic has been like. Amounts are shares of the cache, and time is counted
// in turnovers: the time that it takes to evict as much as the cache holds.
class History {
 public:
  // Ages past this are not told apart.
  static constexpr double kLongestAge = 8;

  // Sizes are averaged by their logarithm, so that a few huge items do not make all others small.
  [[nodiscard]] static unsigned magnitude_of(std::size_t bytes) {
    return static_cast<unsigned>(std::bit_width(bytes));
  }

  void note_new_items(double share, double mean_magnitude);
  void note_first_reads(double share) { first_reads_ += share; }
  void note_evictions(double share, Stamp now);

  // Whether nearly all that comes in goes unread, as in a scan or a flood of writes.
  [[nodiscard]] bool is_flooded() const;
  // Items below this size are much smaller than those that now fill the cache.
  [[nodiscard]] std::size_t small_bytes() const;
  [[nodiscard]] double turnovers_in(Stamp age, Stamp now) const;

 private:
  static constexpr std::size_t kMarksPerTurnover = 8;
  static constexpr auto kMarks = static_cast<std::size_t>(kLongestAge) * kMarksPerTurnover;

  // These fade as new items come in.
  double new_items_ = 0;
  double magnitudes_ = 0;
  double first_reads_ = 0;

  std::array<Stamp, kMarks> marks_{};  // A ring: when each part of a turnover ended.
  std::size_t marks_made_ = 0;
  double evicted_since_mark_ = 0;
};

}  // namespace cuckood::store
