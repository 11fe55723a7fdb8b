#pragma once

#include <chrono>
#include <cstdint>

namespace cuckood::store {

// Monotonic time since the clock was made. 31 bits of ticks last 17 years.
using Tick = std::uint32_t;
inline constexpr Tick kTicksPerSecond = 4;
inline constexpr Tick kNeverTick = UINT32_MAX;

// One reading of both clocks, shared by a whole batch of requests.
struct Now {
  Tick tick = 1;
  std::int64_t unix_seconds = 0;

  [[nodiscard]] std::uint32_t seconds_since(Tick then) const {
    // Another worker's reading may be newer than ours.
    return then < tick ? (tick - then) / kTicksPerSecond : 0;
  }
};

class Clock {
 public:
  virtual ~Clock() = default;
  // Thread-safe. The tick is at least 1.
  [[nodiscard]] virtual Now read() const = 0;
};

class SystemClock final : public Clock {
 public:
  [[nodiscard]] Now read() const override {
    using Ticks = std::chrono::duration<std::int64_t, std::ratio<1, kTicksPerSecond>>;
    const auto ticks = std::chrono::floor<Ticks>(std::chrono::steady_clock::now() - start_);
    const auto wall = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
    return {static_cast<Tick>(ticks.count() + 1), wall.time_since_epoch().count()};
  }

 private:
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace cuckood::store
