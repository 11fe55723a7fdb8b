#include "store/eviction/history.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace cuckood::store {

void History::note_new_items(double share, double mean_magnitude) {
  constexpr double kMemory = 0.25;
  const double kept = kMemory / (kMemory + share);
  new_items_ = new_items_ * kept + share;
  magnitudes_ = magnitudes_ * kept + share * mean_magnitude;
  first_reads_ *= kept;
}

void History::note_evictions(double share, Stamp now) {
  constexpr double kStep = 1.0 / kMarksPerTurnover;
  for (evicted_since_mark_ += share; evicted_since_mark_ >= kStep; evicted_since_mark_ -= kStep) {
    marks_[marks_made_++ % kMarks] = now;
  }
}

bool History::is_flooded() const { return first_reads_ < new_items_ / 10; }

std::size_t History::small_bytes() const {
  if (new_items_ == 0) return 0;
  const double usual_bytes = std::exp2(magnitudes_ / new_items_ - 0.5);
  return static_cast<std::size_t>(usual_bytes / 3);
}

double History::turnovers_in(Stamp age, Stamp now) const {
  const auto newest_first = std::views::iota(std::size_t{0}, std::min(marks_made_, kMarks));
  const auto first_older = std::ranges::partition_point(newest_first, [&](std::size_t back) {
    return age_of(marks_[(marks_made_ - 1 - back) % kMarks], now) < age;
  });
  return static_cast<double>(first_older - newest_first.begin()) / kMarksPerTurnover;
}

}  // namespace cuckood::store
