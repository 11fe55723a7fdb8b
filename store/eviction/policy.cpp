#include "store/eviction/policy.hpp"

#include <cmath>

namespace cuckood::store {
namespace {

constexpr Rule kLoadingRule = betting_rule("loading", 0.05);
// The store spends some of its memory on other things than items. And a shadow that is a little too
// small fails just before the store would, which is better than just after.
constexpr double kShadowSize = 0.92;
// With less than this, a shard cannot afford an open page for each of four queues.
constexpr std::size_t kLeastShardBytesToAdapt = 16 * kPageBytes;

}  // namespace

Policy::Policy(const Config& config, Wakeup& maintenance)
    : mode_{config.evicts ? config.eviction : Eviction::kLru},
      evicts_{config.evicts},
      shards_{config.shards},
      sampler_{maintenance} {
  start_afresh(config.memory_bytes);
}

void Policy::choose_rule() {
  const Rule* chosen = &kLruRule;
  if (mode_ == Eviction::kS3Fifo) {
    chosen = &kS3FifoRule;
  } else if (favours_proven_items_) {
    chosen = &kLoadingRule;
  } else if (shadows_) {
    chosen = &shadows_->choice(time_, !is_surge_on_);
  }
  // Every worker reads this cache line, so it is written only for a change.
  if (rule_ != chosen) rule_ = chosen;
}

Plan Policy::plan(const QueueShapes& queues) const {
  const std::scoped_lock lock{history_mutex_};
  return {rule(), history_, queues};
}

void Policy::favour_proven_items(bool favours) {
  const std::scoped_lock lock{shadows_mutex_};
  favours_proven_items_ = favours;
  choose_rule();
}

void Policy::start_afresh(std::size_t cache_bytes) {
  const std::scoped_lock lock{shadows_mutex_};
  cache_bytes_ = static_cast<double>(cache_bytes);
  shadows_.reset();
  sampler_.stop();
  if (mode_ == Eviction::kAdaptive && cache_bytes / shards_ >= kLeastShardBytesToAdapt) {
    shadows_.emplace(cache_bytes_ * kShadowSize);
  }
  curve_.emplace(mode_, evicts_, cache_bytes_, cache_bytes_ * kShadowSize);
  sampler_.start(cache_bytes_ * kShadowSize);
  choose_rule();
}

void Policy::resize(double cache_bytes) {
  const std::scoped_lock lock{shadows_mutex_};
  // Each change takes some items into the sample or out of it.
  if (std::abs(cache_bytes - cache_bytes_) < cache_bytes_ / 50) return;
  cache_bytes_ = cache_bytes;
  if (shadows_) shadows_->resize(cache_bytes * kShadowSize);
  curve_->resize(cache_bytes, cache_bytes * kShadowSize);
  sampler_.start(cache_bytes * kShadowSize);
}

void Policy::note(const Tally& tally, Stamp now) {
  const auto share = [&](std::size_t bytes) { return static_cast<double>(bytes) / cache_bytes_; };
  const std::scoped_lock lock{history_mutex_};
  if (tally.new_items != 0) {
    time_ += share(tally.new_items);
    history_.note_new_items(share(tally.new_items), static_cast<double>(tally.magnitudes) /
                                                        static_cast<double>(tally.new_items));
  }
  surge_.note(share(tally.refills), share(tally.first_reads + tally.returns));
  is_surge_on_ = surge_.is_on();
  history_.note_first_reads(share(tally.first_reads));
  history_.note_evictions(share(tally.evictions), now);
}

bool Policy::play_batch(std::size_t least_events, Now now) {
  Sampler::Batch batch;
  const std::span<Event> events = sampler_.take(batch, least_events);
  if (events.empty()) return false;
  if (now.tick > swept_at_) {
    swept_at_ = now.tick;
    curve_->remove_expired(now);
    if (shadows_) shadows_->remove_expired(now);
  }
  curve_->play(events, now);
  if (shadows_) shadows_->play(events, time_);
  return true;
}

bool Policy::catch_up(Now now) {
  const std::unique_lock lock{shadows_mutex_, std::try_to_lock};
  if (!lock) return false;
  // Events that waited long would meet simulators from which their items had expired.
  const bool has_played = play_batch(now.tick > swept_at_ ? 1 : Sampler::kBatchEvents, now);
  if (shadows_) choose_rule();
  return has_played;
}

CurveReading Policy::read_curve(Now now) {
  const std::scoped_lock lock{shadows_mutex_};
  for (std::size_t left = Sampler::kMaxEvents; left != 0 && play_batch(1, now);)
    left -= Sampler::kBatchEvents;
  return curve_->read(now);
}

void Policy::restart_curve() {
  const std::scoped_lock lock{shadows_mutex_};
  curve_->restart();
}

}  // namespace cuckood::store
