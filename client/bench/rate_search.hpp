#pragma once

#include <cmath>
#include <optional>

namespace cuckood::bench {

inline constexpr double kMinRate = 1;
inline constexpr double kMaxRatePerThread = 10e6;

// Looks for the highest rate that passes: doubles or halves until one rate has passed and one has
// failed, then bisects between them.
class RateSearch {
 public:
  RateSearch(double first_rate, double max_rate) : next_{first_rate}, max_rate_{max_rate} {}

  // The rate to try, or nothing when the search is over.
  [[nodiscard]] std::optional<double> next() const { return next_; }

  void report(bool passed) {
    // One stall of the machine can fail any rate, so only a second failure counts.
    if (!passed && !retrying_) {
      retrying_ = true;
      return;
    }
    retrying_ = false;
    const double rate = *next_;
    (passed ? highest_pass_ : lowest_failure_) = rate;
    next_.reset();
    if (lowest_failure_ == 0) {
      if (rate < max_rate_) next_ = std::fmin(rate * 2, max_rate_);
    } else if (highest_pass_ == 0) {
      if (++halvings_ <= kMaxHalvings && rate / 2 >= kMinRate) next_ = std::round(rate / 2);
    } else if (lowest_failure_ > highest_pass_ * (1 + kPrecision) + 1) {
      next_ = std::round((highest_pass_ + lowest_failure_) / 2);
    }
  }

 private:
  static constexpr int kMaxHalvings = 4;
  static constexpr double kPrecision = 0.05;

  std::optional<double> next_;
  double max_rate_;
  double highest_pass_ = 0;  // Both are 0 until there is one.
  double lowest_failure_ = 0;
  int halvings_ = 0;
  bool retrying_ = false;
};

}  // namespace cuckood::bench
