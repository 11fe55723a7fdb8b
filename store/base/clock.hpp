#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>

namespace cuckood::store {

// Monotonic time. 31 bits of ticks last 17 years.
using Tick = std::uint32_t;
inline constexpr Tick kTicksPerSecond = 4;
inline constexpr std::int64_t kMillisecondsPerTick = 1000 / kTicksPerSecond;
inline constexpr Tick kNeverTick = UINT32_MAX;

[[nodiscard]] constexpr std::int64_t nearest_ticks(std::int64_t milliseconds) {
  return (milliseconds + kMillisecondsPerTick / 2) / kMillisecondsPerTick;
}

// One reading of both clocks, shared by a whole batch of requests.
struct Now {
  Tick tick = 1;
  std::int64_t unix_seconds = 0;

  [[nodiscard]] std::uint32_t seconds_since(Tick then) const {
    // Another worker's reading may be newer than ours.
    return then < tick ? (tick - then) / kTicksPerSecond : 0;
  }
};

// That which the calling thread has used.
[[nodiscard]] inline std::chrono::nanoseconds processor_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

class Clock {
 public:
  virtual ~Clock() = default;
  // Thread-safe. The tick is at least 1.
  [[nodiscard]] virtual Now read() const = 0;
  // When a tick begins, by the wall clock as it stands now. This default is good to a second.
  [[nodiscard]] virtual std::int64_t unix_ms_at(Tick tick) const {
    const Now now = read();
    return now.unix_seconds * 1000 + (std::int64_t{tick} - now.tick) * kMillisecondsPerTick;
  }
};

class SystemClock final : public Clock {
 public:
  explicit SystemClock(Tick first = 1) : first_{first} {}

  [[nodiscard]] Now read() const override {
    using Ticks = std::chrono::duration<std::int64_t, std::ratio<1, kTicksPerSecond>>;
    const auto ticks = std::chrono::floor<Ticks>(std::chrono::steady_clock::now() - start_);
    const auto wall = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
    return {static_cast<Tick>(ticks.count() + first_), wall.time_since_epoch().count()};
  }

  [[nodiscard]] std::int64_t unix_ms_at(Tick tick) const override {
    const auto began =
        std::chrono::system_clock::now() - (std::chrono::steady_clock::now() - start_);
    return std::chrono::floor<std::chrono::milliseconds>(began.time_since_epoch()).count() +
           (std::int64_t{tick} - first_) * kMillisecondsPerTick;
  }

 private:
  const Tick first_;
  // Ticks begin on the wall clock's quarter seconds. So those of every run are in step, and a
  // lifetime that is carried from one to the next needs no rounding.
  const std::chrono::steady_clock::time_point start_ =
      std::chrono::steady_clock::now() - std::chrono::system_clock::now().time_since_epoch() %
                                             std::chrono::milliseconds{kMillisecondsPerTick};
};

}  // namespace cuckood::store
