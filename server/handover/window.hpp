#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace cuckood::server {

// How many bytes of a fill may be on their way. Too few leave the link idle, and the answer to a
// pull waits behind all that are too many. So it is what arrives in a round trip and a millisecond,
// which grows until something other than itself limits the rate.
class Window {
 public:
  using Stopwatch = std::chrono::steady_clock;

  explicit Window(Stopwatch::duration round_trip)
      : span_{round_trip + std::chrono::milliseconds{1}} {}

  std::size_t operator()(std::uint64_t bytes_so_far) {
    const Stopwatch::time_point now = Stopwatch::now();
    if (now - measured_at_ >= 8 * span_) {
      const double spans = std::chrono::duration<double>{now - measured_at_} / span_;
      const double fitting = static_cast<double>(bytes_so_far - bytes_then_) / spans * kAllowance;
      bytes_ = std::clamp(std::max(fitting, bytes_ * 0.9), kLeastBytes, kMostBytes);
      measured_at_ = now;
      bytes_then_ = bytes_so_far;
    }
    return static_cast<std::size_t>(bytes_);
  }

 private:
  static constexpr double kLeastBytes = 256 << 10;
  static constexpr double kMostBytes = 16 << 20;
  static constexpr double kAllowance = 1.25;  // It is renewed in steps, and must be able to grow.

  Stopwatch::duration span_;
  Stopwatch::time_point measured_at_ = Stopwatch::now();
  std::uint64_t bytes_then_ = 0;
  double bytes_ = kLeastBytes;
};

}  // namespace cuckood::server
