#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "client/traffic/random.hpp"

namespace cuckood::traffic {

// Draws k from 0 to count - 1 with weight 1 / (k + 1)^exponent, exactly and without a table, by
// Hörmann and Derflinger's rejection-inversion: pick a point under the continuous curve, round it
// to a rank, and keep it if it falls in the part of that rank's strip that equals its weight.
class Zipf {
 public:
  Zipf(std::uint64_t count, double exponent)
      : count_{static_cast<double>(count)},
        exponent_{exponent},
        least_area_{area_to(1.5) - 1},
        most_area_{area_to(count_ + 0.5)},
        always_kept_{2 - point_at(area_to(2.5) - weight(2))} {}

  std::uint64_t draw(Random& random) const {
    while (true) {
      const double area = least_area_ + random.fraction() * (most_area_ - least_area_);
      const double point = point_at(area);
      const double rank = std::clamp(std::floor(point + 0.5), 1.0, count_);
      if (rank - point <= always_kept_ || area >= area_to(rank + 0.5) - weight(rank)) {
        return static_cast<std::uint64_t>(rank) - 1;
      }
    }
  }

 private:
  [[nodiscard]] double weight(double rank) const { return std::pow(rank, -exponent_); }

  [[nodiscard]] double area_to(double point) const {
    const double power = 1 - exponent_;
    return power == 0 ? std::log(point) : std::expm1(power * std::log(point)) / power;
  }

  [[nodiscard]] double point_at(double area) const {
    const double power = 1 - exponent_;
    return std::exp(power == 0 ? area : std::log1p(power * area) / power);
  }

  double count_;
  double exponent_;
  double least_area_;
  double most_area_;
  double always_kept_;
};

}  // namespace cuckood::traffic
