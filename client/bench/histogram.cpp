#include "client/bench/histogram.hpp"

#include <cmath>

namespace cuckood::bench {
namespace {

void add(Timeline::Interval& sum, const Timeline::Interval& part) {
  sum.latency.merge(part.latency);
  sum.answered += part.answered;
  sum.failed += part.failed;
  sum.hits += part.hits;
  sum.misses += part.misses;
}

}  // namespace

void Histogram::merge(const Histogram& other) {
  buckets_.resize(std::max(buckets_.size(), other.buckets_.size()));
  for (std::size_t bucket = 0; bucket < other.buckets_.size(); ++bucket) {
    buckets_[bucket] += other.buckets_[bucket];
  }
  count_ += other.count_;
  max_ = std::max(max_, other.max_);
}

Nanos Histogram::percentile(double percent) const {
  // The small allowance keeps 99.9% of 1,000 from rounding up to 1,000.
  const double rank = std::max(1.0, std::ceil(static_cast<double>(count_) * percent / 100 - 1e-6));
  std::uint64_t seen = 0;
  for (std::size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
    seen += buckets_[bucket];
    if (static_cast<double>(seen) < rank) continue;
    const std::size_t shift = std::max<std::size_t>(bucket >> kPrecisionBits, 1) - 1;
    const std::uint64_t beyond = (bucket - (shift << kPrecisionBits) + 1) << shift;
    return std::min(max_, Nanos{beyond - 1});
  }
  return max_;
}

void Timeline::merge(Timeline other) {
  while (length_ < other.length_) double_length();
  while (other.length_ < length_) other.double_length();
  intervals_.resize(std::max(intervals_.size(), other.intervals_.size()));
  for (std::size_t index = 0; index < other.intervals_.size(); ++index) {
    add(intervals_[index], other.intervals_[index]);
  }
}

Histogram Timeline::total() const {
  Histogram sum;
  for (const Interval& interval : intervals_) sum.merge(interval.latency);
  return sum;
}

std::size_t Timeline::extend_to(Nanos time) {
  while (time >= length_ * std::int64_t{kMaxIntervals}) double_length();
  const std::size_t index = time / length_;
  if (index >= intervals_.size()) intervals_.resize(index + 1);
  return index;
}

void Timeline::double_length() {
  std::vector<Interval> merged((intervals_.size() + 1) / 2);
  for (std::size_t index = 0; index < intervals_.size(); ++index) {
    add(merged[index / 2], intervals_[index]);
  }
  intervals_ = std::move(merged);
  length_ *= 2;
}

}  // namespace cuckood::bench
