#include "store/eviction/reuse.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace cuckood::store {
namespace {

// What an epoch leaves of the history, of what is usual, and of the last moments.
constexpr float kHistoryKept = 0.985F;
constexpr float kUsualKept = 0.92F;
constexpr float kLatelyKept = 0.45F;
// A difference of so few sampled keys may be chance.
constexpr float kChanceKeys = 6;
constexpr Epoch kEarly = kEpochsPerTurnover / 8;

std::size_t range_of(Epoch age) {
  static constexpr auto kRanges = [] {
    std::array<std::uint8_t, kEpochsToldApart> ranges{};
    for (std::size_t range = 0; range < kAges.size(); ++range)
      std::fill(ranges.begin() + kAges[range], ranges.end(), range);
    return ranges;
  }();
  return kRanges[std::min(age, kEpochsToldApart - 1)];
}

}  // namespace

void Reuse::add(Epoch now, bool has_come_back) {
  ++keys_[0];
  ++keys_added_in_[now % kEpochsToldApart];
  if (!has_come_back) ++lately_.arrivals;
}

void Reuse::remove(Epoch added, Epoch now, bool is_read) {
  const std::size_t range = range_of(now - added);
  --keys_[range];
  if (now - added < kEpochsToldApart) --keys_added_in_[added % kEpochsToldApart];
  if (!is_read) return;
  ++lately_.hits;
  if (now - added < kEarly) ++lately_.early_hits;
  // Any policy gets a hit that comes at once.
  if (range == 0) return;
  ++hits_[range];
  ++hits_seen_;
}

double Reuse::hit_rate(Epoch age) const { return hit_rates_[range_of(age)]; }

double Reuse::chance_between(Epoch young, Epoch old) const {
  double sum = 0;
  for (std::size_t range = range_of(young); range + 1 < kAges.size() && kAges[range] <= old;
       ++range)
    sum += hit_rates_[range] * static_cast<float>(kAges[range + 1] - kAges[range]);
  return sum / kEpochsPerTurnover;
}

void Reuse::begin_epoch(Epoch now) {
  age_keys(now);
  look_for_change(now);
  for (std::size_t range = 1; range < kAges.size(); ++range) {
    hits_[range] *= kHistoryKept;
    key_epochs_[range] = key_epochs_[range] * kHistoryKept + static_cast<float>(keys_[range]);
  }
  estimate_hit_rates();

  hits_seen_ *= kUsualKept;
  hits_promised_ *= kUsualKept;
  for (std::size_t range = 1; range < kAges.size(); ++range)
    hits_promised_ += hits_[range] * static_cast<float>(keys_[range]) / (key_epochs_[range] + 1);
}

void Reuse::age_keys(Epoch now) {
  for (std::size_t range = 1; range < kAges.size(); ++range) {
    const std::uint16_t crossing = keys_added_in_[(now - kAges[range]) % kEpochsToldApart];
    keys_[range - 1] -= crossing;
    keys_[range] += crossing;
  }
  keys_added_in_[now % kEpochsToldApart] = 0;
}

// Keys of the usual kind bring the usual hits with them. Any that come on top of those are of
// another kind, and so are those that bring far more at once.
void Reuse::look_for_change(Epoch now) {
  const auto is_far_above = [](float one, float other) { return one > 2 * other + kChanceKeys; };
  const float usual_part = (lately_.hits + kChanceKeys) / (usually_.hits + kChanceKeys);
  const float usual_arrivals =
      std::max(usually_.arrivals * std::min(usual_part, 1.0F), kChanceKeys);
  if (is_far_above(lately_.arrivals, usual_arrivals) ||
      is_far_above(lately_.early_hits, 2 * usually_.early_hits)) {
    // In a loop, hits come and go. Only a change after a long calm is news.
    const Epoch calm = now - std::exchange(last_upset_, now);
    if (!is_loop_ || calm > 2 * kEpochsPerTurnover) last_change_ = now;
    usually_ = lately_;
  }
  for (float Flow::* const count : {&Flow::arrivals, &Flow::hits, &Flow::early_hits}) {
    usually_.*count = std::lerp(lately_.*count, usually_.*count, kUsualKept);
    lately_.*count *= kLatelyKept;
  }
}

// A key can only reach an age by being kept through those before it. So a range with more hits than
// an earlier one shares them with it, which also evens out chance.
void Reuse::estimate_hit_rates() {
  struct Run {
    float hits;
    float key_epochs;
    std::size_t first;
  };
  ByAge<Run> runs;
  std::size_t count = 0;
  for (std::size_t range = 1; range < kAges.size(); ++range) {
    Run run{hits_[range], key_epochs_[range] + 1, range};
    for (; count != 0; --count) {
      const Run& before = runs[count - 1];
      if (run.hits * before.key_epochs < before.hits * run.key_epochs) break;
      run = {before.hits + run.hits, before.key_epochs + run.key_epochs, before.first};
    }
    runs[count++] = run;
  }
  runs[0].first = 0;
  for (std::size_t end = kAges.size(); count != 0; end = runs[count].first) {
    const Run& run = runs[--count];
    std::fill(hit_rates_.data() + run.first, hit_rates_.data() + end, run.hits / run.key_epochs);
  }

  const auto early = [](const ByAge<float>& counts) {
    return std::reduce(counts.begin(), counts.begin() + range_of(kEpochsPerTurnover / 2));
  };
  is_loop_ = hit_rates_[range_of(kEpochsPerTurnover)] * early(key_epochs_) >
             1.5F * (early(hits_) + kChanceKeys);
  // A history counts only as far as it still comes true.
  const float activity = std::min((hits_seen_ + 1) / (hits_promised_ + 1), 1.0F);
  for (float& rate : hit_rates_) rate *= activity * kEpochsPerTurnover;
}

}  // namespace cuckood::store
