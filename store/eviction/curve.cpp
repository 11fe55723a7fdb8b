#include "store/eviction/curve.hpp"

#include <cmath>

namespace cuckood::store {
namespace {

// A store that does not evict also keeps a reserve.
constexpr double kShareBesideReserve = 0.97;
// The curve does with a part of the policy's sample.
constexpr std::size_t kThinning = 2;

// Marks are left every so often. The reads since the first are the newer half of all, up to a
// limit, so that the misses of a cold start soon stop counting.
constexpr std::uint64_t kMarksByReads = 32;
constexpr std::uint32_t kSecondsPerMark = 30;
constexpr std::size_t kMostMarks = 128;

constexpr std::uint64_t kEnoughSampledReads = 500;
constexpr std::uint64_t kEnoughReads = 1000;

}  // namespace

void CurveReading::add(const CurveReading& other) {
  if (other.reads == 0) return;
  if (other.reads > reads) has_enough_samples = other.has_enough_samples;
  reads += other.reads;
  sampled_reads += other.sampled_reads;
  seconds = std::max(seconds, other.seconds);
  const double weight = static_cast<double>(other.reads) / static_cast<double>(reads);
  for (std::size_t i = 0; i < hit_ratios.size(); ++i)
    hit_ratios[i] = std::lerp(hit_ratios[i], other.hit_ratios[i], weight);
}

Curve::Curve(Eviction mode, bool evicts, double cache_bytes, std::size_t thinning)
    : evicts_{evicts}, thinning_{thinning * kThinning} {
  const auto buckets = std::bit_ceil(static_cast<std::size_t>(Sampler::kItemsThatFit) / thinning_);
  for (std::size_t i = 0; i < caches_.size(); ++i) {
    if (i == CurveReading::kPresentSize) continue;
    const auto [bytes, sampled_bytes] = size_of(i, cache_bytes);
    caches_[i].emplace(Simulator::Settings{mode, evicts, bytes, sampled_bytes, buckets});
  }
}

// A larger cache takes a smaller part of the sample, so that it costs no more than the others.
std::pair<double, double> Curve::size_of(std::size_t number, double cache_bytes) const {
  const double bytes = cache_bytes * CurveReading::kPercents[number] / 100;
  return {bytes * (evicts_ ? 1 : kShareBesideReserve),
          std::max(bytes, cache_bytes) * static_cast<double>(thinning_)};
}

void Curve::resize(double cache_bytes) {
  for (std::size_t i = 0; i < caches_.size(); ++i) {
    const auto [bytes, sampled_bytes] = size_of(i, cache_bytes);
    if (caches_[i]) caches_[i]->resize(bytes, sampled_bytes);
  }
}

void Curve::play(std::span<const Event> events, Now now) {
  if (marks_.front().since == 0) marks_.front().since = now.tick;
  for (const Event& event : events) {
    totals_.hits += event.tally.hits;
    totals_.reads += event.tally.hits + event.tally.misses;
    totals_.sampled_reads += event.is_read() ? 1 : 0;
  }
  for (std::size_t i = 0; i < caches_.size(); ++i) {
    if (caches_[i]) totals_.gains[i] += gain_of(*caches_[i], events);
  }
  leave_mark_if_due(now);
}

double Curve::gain_of(Simulator& cache, std::span<const Event> events) {
  using enum Event::Kind;
  const double sampled_bytes = cache.sampled_bytes();
  Sampler::Batch batch;
  std::size_t count = 0;
  for (Event event : events) {
    if (event.bytes != 0 && !Sampler::would_pick(event.hash, event.bytes, sampled_bytes)) {
      // It may have shrunk out of the sample.
      event.kind = event.kind == kBlindWrite && !event.is_new_item ? kErase : kNothing;
    }
    if (event.kind != kNothing) batch[count++] = event;
  }
  events = {batch.data(), count};

  cache.prefetch(events);
  double gain = 0;
  for (const Event& event : events) {
    const std::size_t found = cache.play(event);
    const bool really_hit = event.kind == kRead && !event.is_new_item;
    if (!event.is_read() || really_hit == (found != 0)) continue;
    gain += really_hit ? -Sampler::items_behind(event.bytes, sampled_bytes)
                       : Sampler::items_behind(found, sampled_bytes);
  }
  return gain;
}

void Curve::leave_mark_if_due(Now now) {
  const Totals& last = marks_.back();
  if (totals_.reads == last.reads) return;
  const std::uint64_t covered = totals_.reads - marks_.front().reads;
  if (totals_.reads - last.reads < covered / kMarksByReads &&
      now.seconds_since(last.since) < kSecondsPerMark)
    return;
  totals_.since = now.tick;
  marks_.push_back(totals_);
  while (marks_.size() > kMostMarks || marks_[1].reads <= totals_.reads / 2) marks_.pop_front();
}

void Curve::remove_expired(Now now) {
  for (auto& cache : caches_) {
    if (cache) cache->remove_expired(now);
  }
}

CurveReading Curve::read(Now now) const {
  const Totals& start = marks_.front();
  CurveReading reading{.reads = totals_.reads - start.reads,
                       .sampled_reads = totals_.sampled_reads - start.sampled_reads};
  if (reading.reads == 0) return reading;
  reading.seconds = now.seconds_since(start.since);
  const bool all_fits = !caches_.front()->has_been_full();
  reading.has_enough_samples =
      reading.reads >= kEnoughReads && (all_fits || reading.sampled_reads >= kEnoughSampledReads);

  auto& ratios = reading.hit_ratios;
  for (std::size_t i = 0; i < ratios.size(); ++i) {
    const double hits =
        static_cast<double>(totals_.hits - start.hits) + totals_.gains[i] - start.gains[i];
    ratios[i] = std::clamp(hits / static_cast<double>(reading.reads), 0.0, 1.0);
  }
  // Only the present size is measured, so noise must not put the others out of order with it.
  for (std::size_t i = CurveReading::kPresentSize; i-- > 0;)
    ratios[i] = std::min(ratios[i], ratios[i + 1]);
  for (std::size_t i = CurveReading::kPresentSize + 1; i < ratios.size(); ++i)
    ratios[i] = std::max(ratios[i], ratios[i - 1]);
  return reading;
}

}  // namespace cuckood::store
