#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "client/bench/settings.hpp"

namespace cuckood::bench {

// Counts times in buckets that are at most 1/128 of their value wide. A bucket is found with a
// shift, where a logarithmic axis would call log() for every request.
class Histogram {
 public:
  void record(Nanos time) {
    time = std::max(time, Nanos{0});
    const auto nanos = static_cast<std::uint64_t>(time.count());
    const std::size_t shift = std::bit_width(nanos >> (kPrecisionBits + 1));
    const std::size_t bucket = (shift << kPrecisionBits) + (nanos >> shift);
    if (bucket >= buckets_.size()) buckets_.resize(bucket + 1);
    ++buckets_[bucket];
    ++count_;
    max_ = std::max(max_, time);
  }

  void merge(const Histogram& other);

  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] Nanos max() const { return max_; }
  // The time that `percent` of those recorded do not exceed: never too low, under 1% too high.
  [[nodiscard]] Nanos percentile(double percent) const;

 private:
  static constexpr std::size_t kPrecisionBits = 7;

  std::vector<std::uint64_t> buckets_;
  std::uint64_t count_ = 0;
  Nanos max_{0};
};

// A run cut into equal intervals. They double in length whenever there would be too many.
class Timeline {
 public:
  static constexpr std::size_t kMaxIntervals = 256;

  struct Interval {
    Histogram latency;           // Of the requests that were due in it.
    std::uint64_t answered = 0;  // Requests that ended in it,
    std::uint64_t failed = 0;    // and those of them that failed.
    std::uint64_t hits = 0;
    std::uint64_t misses = 0;
  };

  // Both times count from the start of the measurement.
  void record(Nanos due, Nanos answered) {
    // The later time first: reaching it may merge intervals.
    ++at(answered, answered_hint_).answered;
    at(due, due_hint_).latency.record(answered - due);
  }

  // The interval that has that time, for counting in.
  Interval& at(Nanos time) { return at(std::max(time, Nanos{0}), answered_hint_); }

  void merge(Timeline other);

  [[nodiscard]] Nanos interval_length() const { return length_; }
  [[nodiscard]] const std::vector<Interval>& intervals() const { return intervals_; }
  [[nodiscard]] Histogram total() const;

 private:
  // `hint` remembers the last answer, which saves a division for nearly every request.
  Interval& at(Nanos time, std::size_t& hint) {
    const Nanos into = time - length_ * static_cast<std::int64_t>(hint);
    if (hint >= intervals_.size() || into < Nanos{0} || into >= length_) hint = extend_to(time);
    return intervals_[hint];
  }
  std::size_t extend_to(Nanos time);
  void double_length();

  Nanos length_ = std::chrono::milliseconds{100};
  std::vector<Interval> intervals_;
  std::size_t due_hint_ = 0;
  std::size_t answered_hint_ = 0;
};

}  // namespace cuckood::bench
