#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "store/base/clock.hpp"

namespace cuckood::store {

// When an item goes, in 32 bits. A lifetime follows the monotonic clock and a date follows the
// wall clock, so stepping the wall clock moves only the dates. Never early, at most a tick late.
class Expiry {
 public:
  static constexpr Expiry never() { return Expiry{kNever}; }
  static constexpr Expiry already() { return Expiry{0}; }
  static constexpr Expiry at_tick(std::uint64_t tick) {
    return Expiry{static_cast<std::uint32_t>(std::min<std::uint64_t>(tick, kNever - 1))};
  }
  static constexpr Expiry after(std::uint32_t seconds, Now now) {
    // The present tick is partly over, so it does not count toward the lifetime.
    return at_tick(now.tick + std::uint64_t{seconds} * kTicksPerSecond + 1);
  }
  static constexpr Expiry on_date(std::int64_t unix_seconds) {
    const auto offset = std::clamp<std::int64_t>(unix_seconds - kFirstDate, 0, kNever);
    return Expiry{kIsDate | static_cast<std::uint32_t>(offset)};
  }

  [[nodiscard]] constexpr bool is_never() const { return bits_ == kNever; }
  [[nodiscard]] constexpr bool is_date() const { return (bits_ & kIsDate) != 0; }
  [[nodiscard]] constexpr std::int64_t date() const { return kFirstDate + (bits_ & ~kIsDate); }

  [[nodiscard]] constexpr bool has_passed(Now now) const {
    return is_date() ? date() <= now.unix_seconds : bits_ <= now.tick;
  }

  // Rounded up, so that a lifetime reads back as it was given. Empty if it never passes.
  [[nodiscard]] constexpr std::optional<std::int64_t> seconds_left(Now now) const {
    if (is_never()) return std::nullopt;
    if (has_passed(now)) return 0;
    if (is_date()) return date() - now.unix_seconds;
    return (bits_ - now.tick - 1 + kTicksPerSecond - 1) / kTicksPerSecond;
  }

  // A tick by which it will have passed, unless the wall clock is stepped.
  [[nodiscard]] constexpr Tick due_tick(Now now) const {
    if (is_never()) return kNeverTick;
    if (!is_date()) return bits_;
    if (has_passed(now)) return now.tick;
    return at_tick(now.tick + (date() - now.unix_seconds) * kTicksPerSecond + 1).bits_;
  }

  friend constexpr bool operator==(Expiry, Expiry) = default;

 private:
  static constexpr std::uint32_t kIsDate = 1U << 31;
  static constexpr std::uint32_t kNever = kIsDate - 1;
  // Dates count from September 2020, which lets 31 bits reach 2088.
  static constexpr std::int64_t kFirstDate = 1'600'000'000;

  explicit constexpr Expiry(std::uint32_t bits) : bits_{bits} {}

  std::uint32_t bits_;
} __attribute__((packed));  // It lives in item headers, which are not aligned.

}  // namespace cuckood::store
