#pragma once

#include <array>
#include <cstdint>

namespace cuckood::store {

// The share of recent reads that would have hit in RAM, with other amounts of it.
struct CurveReading {
  static constexpr std::array kPercents{25, 50, 100, 200, 400};
  static constexpr std::size_t kPresentSize = 2;

  std::array<double, kPercents.size()> hit_ratios{};
  std::uint64_t reads = 0;
  std::uint64_t sampled_reads = 0;
  std::uint32_t seconds = 0;  // Over which those came.
  bool has_enough_samples = false;
};

}  // namespace cuckood::store
