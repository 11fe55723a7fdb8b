#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <vector>

#include "server/stats/service_times.hpp"
#include "server/stats/top_keys.hpp"
#include "store/memory/page.hpp"
#include "store/sync/relaxed.hpp"

namespace cuckood::server {

enum class Count : std::uint8_t {
  kGetHits,
  kGetMisses,
  kGetExpired,
  kTouchHits,
  kTouchMisses,
  kSets,
  kCasHits,
  kCasMisses,
  kCasBadValue,
  kDeleteHits,
  kDeleteMisses,
  kIncrementHits,
  kIncrementMisses,
  kDecrementHits,
  kDecrementMisses,
  kInspections,
  kFlushes,
  kTooLarge,
  kNoMemory,
  kBytesRead,
  kBytesWritten,
  kConnections,
  kRejectedConnections,
  kAcceptPauses,
  kYields,
  kLogins,
  kFailedLogins,
  kTlsHandshakeErrors,
  kTlsProtocolErrors,
  kTlsNewSessions,
  kIdleKicks,
  kStalledKicks,
  kLast = kStalledKicks,
};
inline constexpr std::size_t kCounts = static_cast<std::size_t>(Count::kLast) + 1;

template <class Number>
class PerCount {
 public:
  Number& operator[](Count count) { return numbers_[static_cast<std::size_t>(count)]; }
  const Number& operator[](Count count) const { return numbers_[static_cast<std::size_t>(count)]; }

 private:
  std::array<Number, kCounts> numbers_{};
};

// One thread's counts. Only it writes them, so counting is a plain addition.
struct alignas(store::kCacheLineBytes) Counters : PerCount<store::Relaxed<std::uint64_t>> {
  // That many commands were answered `turn` after their bytes were read.
  void record_service(std::chrono::nanoseconds turn, std::uint64_t commands) {
    service_times.record(turn, commands);
  }

  ServiceTimes service_times;
  TopKeys keys_by_requests;
  TopKeys keys_by_bytes;
};

using Totals = PerCount<std::uint64_t>;

// Every thread's counts. Thread-safe.
class CounterBoard {
 public:
  explicit CounterBoard(std::size_t threads) : threads_(threads) {}

  [[nodiscard]] Counters& of_thread(std::size_t thread) { return threads_[thread]; }

  [[nodiscard]] Totals totals() const {
    const std::scoped_lock lock{mutex_};
    return sum_less(at_reset_);
  }

  // No thread may write another's counts, so this notes where they stood.
  void reset() {
    const std::scoped_lock lock{mutex_};
    at_reset_ = sum_less({});
    ++resets_;
  }

  [[nodiscard]] std::uint64_t resets() const {
    const std::scoped_lock lock{mutex_};
    return resets_;
  }

  // Since the start: no `stats` figure shows them, so reset() leaves them alone.
  [[nodiscard]] ServiceTimes service_times() const {
    ServiceTimes sum;
    for (const Counters& thread : threads_) sum.add(thread.service_times);
    return sum;
  }

  [[nodiscard]] TopKeys::Reading top_keys(TopKeys Counters::* which, std::size_t count,
                                          store::Tick now) const {
    std::vector<TopKeys::Reading> readings;
    readings.reserve(threads_.size());
    for (const Counters& thread : threads_) readings.push_back((thread.*which).read(now));
    return leaders_of(readings, count);
  }

 private:
  [[nodiscard]] Totals sum_less(const Totals& base) const {
    Totals sum;
    for (std::size_t index = 0; index < kCounts; ++index) {
      const auto count = static_cast<Count>(index);
      for (const Counters& thread : threads_) sum[count] += thread[count];
      sum[count] -= base[count];
    }
    return sum;
  }

  std::vector<Counters> threads_;
  mutable std::mutex mutex_;
  Totals at_reset_;
  std::uint64_t resets_ = 0;
};

}  // namespace cuckood::server
