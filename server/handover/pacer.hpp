#pragma once

#include <chrono>
#include <cstdint>

namespace cuckood::server {

// Decides how fast a fill may go: as fast as it can without making the clients wait.
class Pacer {
 public:
  using Stopwatch = std::chrono::steady_clock;

  explicit Pacer(Stopwatch::duration round_trip) : round_trip_{round_trip} {}

  // How many more bytes may be on their way, or 0 for none just now. It is told the bytes so far,
  // and the longest that a pull has taken since the last call.
  [[nodiscard]] std::size_t window(std::uint64_t bytes, Stopwatch::duration pull,
                                   Stopwatch::time_point now);

 private:
  using Seconds = std::chrono::duration<double>;

  void review(std::uint64_t bytes, Stopwatch::time_point now);

  Seconds round_trip_;
  // In bytes a second.
  double rate_ = 0;
  double most_rate_ = 1e10;
  Stopwatch::time_point reviewed_at_;
  std::uint64_t bytes_at_review_ = 0;
  Stopwatch::duration longest_pull_{};  // Since then.
  Stopwatch::time_point paid_until_;    // When the bytes so far would have come at the most rate.
  std::uint64_t bytes_paid_ = 0;
};

}  // namespace cuckood::server
