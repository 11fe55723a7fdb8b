#include "client/bench/measurement.hpp"

#include <cmath>

namespace cuckood::bench {

void Counts::merge(const Counts& other) {
  hits += other.hits;
  misses += other.misses;
  writes += other.writes;
  deletes += other.deletes;
}

void Failures::merge(const Failures& other) {
  errors += other.errors;
  timeouts += other.timeouts;
  lost += other.lost;
  disconnects += other.disconnects;
  wrong_values += other.wrong_values;
  stale_values += other.stale_values;
  if (first.empty()) first = other.first;
}

void Measurement::merge_concurrent(const Measurement& other) {
  counts.merge(other.counts);
  warmup_counts.merge(other.warmup_counts);
  failures.merge(other.failures);
  requests += other.requests;
  timeline.merge(other.timeline);
  send_lag.merge(other.send_lag);
  for (const Outage& outage : other.outages) add_outage(outages, outage);
  if (other.idle_cores) idle_cores = std::min(idle_cores.value_or(HUGE_VAL), *other.idle_cores);
  elapsed = std::max(elapsed, other.elapsed);
  busy_share = std::max(busy_share, other.busy_share);
  if (other.server_cpu) server_cpu = server_cpu.value_or(Nanos{0}) + *other.server_cpu;
  if (cut_short.empty()) cut_short = other.cut_short;
}

void Measurement::merge_consecutive(const Measurement& other) {
  const Nanos both = elapsed + other.elapsed;
  merge_concurrent(other);
  elapsed = both;
}

double Measurement::per_second(std::uint64_t count) const {
  return elapsed > Nanos{0} ? static_cast<double>(count) / client::to_seconds(elapsed) : 0;
}

std::optional<double> Measurement::hit_ratio() const {
  if (counts.reads() == 0) return std::nullopt;
  return static_cast<double>(counts.hits) / static_cast<double>(counts.reads());
}

std::optional<double> Measurement::server_cpu_nanos_per_operation() const {
  const std::uint64_t operations = counts.operations() + warmup_counts.operations();
  if (!server_cpu || operations == 0) return std::nullopt;
  return static_cast<double>(server_cpu->count()) / static_cast<double>(operations);
}

bool Measurement::generator_was_bottleneck() const {
  constexpr double kSaturatedShare = 0.95;
  return busy_share > kSaturatedShare || send_lag.percentile(99) * 2 > p99();
}

}  // namespace cuckood::bench
