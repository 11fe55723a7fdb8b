#include "store/eviction/curve.hpp"

namespace cuckood::store {
namespace {

// The rest of the limit goes on open pages, the cushion and the pages' records.
constexpr double kShareForItems = 0.97;
constexpr double kShareForItemsBesideReserve = 0.94;

// A mark is left after any of these. The newer half of the marks is kept, up to a limit, so that
// the misses of a cold start soon stop counting.
constexpr std::uint64_t kSampledReadsPerMark = 256;
constexpr std::uint32_t kSecondsPerMark = 30;
constexpr std::size_t kMostMarks = 128;

constexpr std::uint64_t kEnoughSampledReads = 500;
constexpr std::uint64_t kEnoughReads = 1000;

std::vector<Simulator> simulators_for(Eviction mode, bool evicts) {
  if (!evicts) return {Simulator{kLruRule, false}};
  if (mode == Eviction::kLru) return {Simulator{kLruRule}};
  if (mode == Eviction::kS3Fifo) return {Simulator{kS3FifoRule}};
  return {Simulator{kAdaptiveRules[0]}, Simulator{kAdaptiveRules[5]}, Simulator{kAdaptiveRules[6]}};
}

}  // namespace

Curve::Curve(Eviction mode, bool evicts, double cache_bytes, double sampled_bytes)
    : share_for_items_{evicts ? kShareForItems : kShareForItemsBesideReserve},
      cache_bytes_{cache_bytes},
      sampled_bytes_{sampled_bytes} {
  for (const int percent : CurveReading::kPercents) {
    sizes_.push_back({percent / 100.0});
    if (percent != 100) sizes_.back().caches = simulators_for(mode, evicts);
  }
}

void Curve::resize(double cache_bytes, double sampled_bytes) {
  cache_bytes_ = cache_bytes;
  sampled_bytes_ = sampled_bytes;
}

void Curve::play(std::span<const Event> events, Now now) {
  if (marks_.front().since == 0) marks_.front().since = now.tick;
  for (const Event& event : events) {
    totals_.hits += event.tally.hits;
    totals_.reads += event.tally.hits + event.tally.misses;
    totals_.sampled_reads += event.is_read() ? 1 : 0;
  }
  for (std::size_t i = 0; i < sizes_.size(); ++i) play_at(sizes_[i], events, totals_.gains[i]);
  leave_mark_if_due(now);
}

// A larger cache takes only a part of the sample, so that it costs no more than the others.
void Curve::play_at(Size& size, std::span<const Event> events, Gains& gains) const {
  using enum Event::Kind;
  const double sampled_bytes = sampled_bytes_ * std::max(size.factor, 1.0);
  const double scale = sampled_bytes / (cache_bytes_ * share_for_items_ * size.factor);
  Sampler::Batch batch;
  std::size_t count = 0;
  for (Event event : events) {
    if (event.bytes != 0 && !Sampler::would_pick(event.hash, event.bytes, sampled_bytes)) {
      // It may have shrunk out of the sample.
      event.kind = event.kind == kBlindWrite ? kErase : kNothing;
    }
    if (event.kind != kNothing) batch[count++] = event;
  }
  events = {batch.data(), count};

  for (std::size_t rule = 0; Simulator & cache : size.caches) {
    cache.prefetch(events);
    for (const Event& event : events) {
      const std::size_t found =
          cache.play(event, Sampler::share_of(event.bytes, sampled_bytes) * scale);
      const bool really_hit = event.kind == kRead && !event.is_new_item;
      if (!event.is_read() || really_hit == (found != 0)) continue;
      gains[rule] += really_hit ? -Sampler::items_behind(event.bytes, sampled_bytes)
                                : Sampler::items_behind(found, sampled_bytes);
    }
    ++rule;
  }
}

void Curve::leave_mark_if_due(Now now) {
  const Totals& last = marks_.back();
  if (totals_.reads == last.reads) return;
  if (totals_.sampled_reads - last.sampled_reads < kSampledReadsPerMark &&
      now.seconds_since(last.since) < kSecondsPerMark) {
    return;
  }
  totals_.since = now.tick;
  marks_.push_back(totals_);
  if (++marks_left_ % 2 == 0 || marks_.size() > kMostMarks) marks_.pop_front();
}

void Curve::remove_expired(Now now) {
  for (Size& size : sizes_) {
    for (Simulator& cache : size.caches) cache.remove_expired(now);
  }
}

CurveReading Curve::read(Now now) const {
  const Totals& start = marks_.front();
  CurveReading reading{.reads = totals_.reads - start.reads,
                       .sampled_reads = totals_.sampled_reads - start.sampled_reads};
  if (reading.reads == 0) return reading;
  reading.seconds = now.seconds_since(start.since);
  const bool all_fits = !sizes_.front().caches.front().has_been_full();
  reading.has_enough_samples =
      reading.reads >= kEnoughReads && (all_fits || reading.sampled_reads >= kEnoughSampledReads);

  auto& ratios = reading.hit_ratios;
  for (std::size_t i = 0; i < sizes_.size(); ++i) {
    std::optional<double> best;
    for (std::size_t rule = 0; rule < sizes_[i].caches.size(); ++rule)
      best = std::max(best, std::optional{totals_.gains[i][rule] - start.gains[i][rule]});
    const double hits = static_cast<double>(totals_.hits - start.hits) + best.value_or(0);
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
