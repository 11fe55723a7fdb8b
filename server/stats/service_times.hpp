#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>

#include "store/base/relaxed.hpp"

namespace cuckood::server {

// Dashboards name these bounds, so they may be added to but not changed.
inline constexpr auto kServiceTimeBounds = [] {
  using namespace std::chrono_literals;
  return std::to_array<std::chrono::nanoseconds>(
      {5us, 10us, 25us, 50us, 100us, 250us, 500us, 1ms, 2500us, 5ms, 10ms, 25ms, 100ms, 250ms, 1s});
}();

// A histogram of the time from reading a command to answering it.
// One thread writes it, and any may read it.
struct ServiceTimes {
  // That many commands were answered `time` after their bytes were read.
  void record(std::chrono::nanoseconds time, std::uint64_t count) {
    // Most times are short, so a scan from the front beats a binary search.
    const auto bound =
        std::ranges::find_if(kServiceTimeBounds, [time](auto most) { return time <= most; });
    commands[bound - kServiceTimeBounds.begin()] += count;
    total_seconds += std::chrono::duration<double>{time}.count() * static_cast<double>(count);
  }

  void add(const ServiceTimes& other) {
    for (std::size_t i = 0; i < commands.size(); ++i) commands[i] += other.commands[i];
    total_seconds += other.total_seconds;
  }

  // Those within each bound and not the one before; last, those past every bound.
  std::array<store::Relaxed<std::uint64_t>, kServiceTimeBounds.size() + 1> commands;
  store::Relaxed<double> total_seconds;
};

}  // namespace cuckood::server
