#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "client/bench/histogram.hpp"
#include "client/bench/outages.hpp"

namespace cuckood::bench {

// Answers, by key. A refill counts as a write.
struct Counts {
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
  std::uint64_t writes = 0;
  std::uint64_t deletes = 0;

  [[nodiscard]] std::uint64_t reads() const { return hits + misses; }
  [[nodiscard]] std::uint64_t operations() const { return reads() + writes + deletes; }
  void merge(const Counts& other);
};

// These count during the preload and the warm-up too.
struct Failures {
  std::uint64_t errors = 0;        // Requests that the server refused.
  std::uint64_t timeouts = 0;      // Requests not answered, or not even sent, in time.
  std::uint64_t lost = 0;          // Requests whose connection dropped, or was down.
  std::uint64_t disconnects = 0;   // Connections that the server closed or garbled.
  std::uint64_t wrong_values = 0;  // Found by --verify,
  std::uint64_t stale_values = 0;  // and those of them that were once right.
  std::string first;               // What went wrong first, escaped.

  [[nodiscard]] std::uint64_t total() const {
    return errors + timeouts + lost + disconnects + wrong_values;
  }
  void merge(const Failures& other);
};

// What a thread, a run or several runs found.
struct Measurement {
  Counts counts;
  Counts warmup_counts;
  Failures failures;
  std::uint64_t requests = 0;   // Answered after the warm-up, not counting refills.
  Timeline timeline;            // Holds the failed requests too, with the time that they waited.
  Histogram send_lag;           // How late bursts were sent through no fault of the server.
  std::vector<Outage> outages;  // From the start of the measurement.
  Nanos elapsed{0};
  std::optional<double> idle_cores;  // Of those that this program may use.
  double busy_share = 0;             // Of the busiest thread's time.
  std::optional<Nanos> server_cpu;   // With the warm-up.
  std::string cut_short;             // Why the run ended early, if it did.

  void merge_concurrent(const Measurement& other);
  void merge_consecutive(const Measurement& other);

  [[nodiscard]] double per_second(std::uint64_t count) const;
  [[nodiscard]] std::optional<double> hit_ratio() const;
  [[nodiscard]] std::optional<double> server_cpu_nanos_per_operation() const;
  [[nodiscard]] Nanos p99() const { return timeline.total().percentile(99); }
  [[nodiscard]] bool clean() const { return failures.total() == 0 && cut_short.empty(); }
  // Whether the figures describe cuckoo-bench more than they describe the server.
  [[nodiscard]] bool generator_was_bottleneck() const;
};

}  // namespace cuckood::bench
