#pragma once

#include <cstdint>

namespace cuckood::traffic {

// SplitMix64's finaliser: a one-to-one scramble of 64 bits.
inline std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// SplitMix64. Unlike the standard distributions, it gives the same workload on every platform.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_{scramble(seed)} {}

  std::uint64_t bits() { return scramble(state_ += 0x9e3779b97f4a7c15); }
  // In [0, 1).
  double fraction() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  std::uint64_t below(std::uint64_t limit) {
    return static_cast<std::uint64_t>((static_cast<__uint128_t>(bits()) * limit) >> 64);
  }
  bool chance(double share) { return share > 0 && fraction() < share; }

 private:
  std::uint64_t state_;
};

}  // namespace cuckood::traffic
