#include "store/eviction/policy.hpp"

#include <cmath>

namespace cuckood::store {
namespace {

// The rest of the limit goes on open pages, the cushion and the pages' records.
constexpr double kShareForItems = 0.97;
constexpr FixedRule kLoadingRule{0.05, true};
// With less than this, a shard cannot afford the open pages of many queues.
constexpr std::size_t kLeastShardBytesToAdapt = 16 * kPageBytes;

// Tenants' samples together take at most twice the time of one, and a hundredth of the memory more,
// as long as each still has a few hundred keys.
std::size_t thinning_for(std::size_t tenants, std::size_t memory_bytes) {
  constexpr std::size_t kMostThinning = 16;
  const std::size_t affordable =
      std::min(Policy::kMostBytes + memory_bytes / 100, 2 * Policy::kMostBytes);
  return std::min(std::bit_ceil((tenants * Policy::kMostBytes - 1) / affordable + 1),
                  kMostThinning);
}

}  // namespace

Policy::Policy(const Config& config, Wakeup& maintenance, std::size_t tenants)
    : mode_{config.evicts ? config.eviction : Eviction::kLru},
      evicts_{config.evicts},
      shards_{config.shards * tenants},
      thinning_{thinning_for(tenants, config.memory_bytes)},
      sampler_{maintenance, thinning_} {
  start_afresh(config.memory_bytes);
}

// The appraisers' tables by age do not depend on the size of the sample.
std::size_t Policy::memory_bytes() const {
  constexpr std::size_t kTablesBytes = CurveReading::kPercents.size() * sizeof(Appraiser);
  return placer().adapts() ? (kMostBytes - kTablesBytes) / thinning_ + kTablesBytes
                           : kMostBytes / 2 / thinning_;
}

const FixedRule* Policy::fixed_rule() const {
  const FixedRule* usual = placer().fixed_rule();
  return favours_proven_items_ && usual != &kS3FifoRule ? &kLoadingRule : usual;
}

Plan Policy::plan(const QueueShapes& queues) const {
  const std::scoped_lock lock{appraiser_mutex_};
  const FixedRule* rule = fixed_rule();
  return rule != nullptr ? rule->plan(queues) : appraiser_->plan(queues);
}

Plan Policy::plan_eviction(const QueueShapes& queues) {
  const std::scoped_lock lock{appraiser_mutex_};
  if (const FixedRule* rule = fixed_rule()) return rule->plan(queues);
  appraiser_->usage.note_heads(queues);
  return appraiser_->plan(queues);
}

PerQueue<Rank> Policy::ranks(const QueueShapes& queues) const {
  const std::scoped_lock lock{appraiser_mutex_};
  if (appraiser_) return appraiser_->ranks(queues);
  return plain_ranks(mode_ == Eviction::kS3Fifo ? Rank::kBetAgainst : Rank::kNew);
}

void Policy::start_afresh(std::size_t cache_bytes) {
  const bool is_too_small =
      mode_ == Eviction::kAdaptive && cache_bytes / shards_ < kLeastShardBytesToAdapt;
  const Placer placer{is_too_small ? Eviction::kLru : mode_};
  const std::scoped_lock learning{learning_mutex_};
  cache_bytes_ = static_cast<double>(cache_bytes) * kShareForItems;
  sampler_.stop();
  curve_.emplace(placer.mode, evicts_, cache_bytes_, thinning_);
  sampler_.start(cache_bytes_);
  std::unique_ptr<Appraiser> appraiser;
  if (placer.adapts())
    appraiser = std::make_unique<Appraiser>(
        cache_bytes_, Sampler::kItemsThatFit / static_cast<double>(thinning_));
  const std::scoped_lock lock{appraiser_mutex_};
  appraiser_.swap(appraiser);
  placer_ = placer;
}

void Policy::resize(double cache_bytes) {
  cache_bytes *= kShareForItems;
  const std::scoped_lock learning{learning_mutex_};
  // Each change takes some items into the sample or out of it.
  if (std::abs(cache_bytes - cache_bytes_) < cache_bytes_ / 50) return;
  cache_bytes_ = cache_bytes;
  curve_->resize(cache_bytes);
  sampler_.start(cache_bytes);
  const std::scoped_lock lock{appraiser_mutex_};
  if (appraiser_) appraiser_->usage.resize(cache_bytes);
}

bool Policy::play_batch(std::size_t least_events, Now now) {
  Sampler::Batch batch;
  const std::span<Event> events = sampler_.take(batch, least_events);
  if (events.empty()) return false;
  const bool sweeps = now.tick > swept_at_;
  if (sweeps) {
    swept_at_ = now.tick;
    curve_->remove_expired(now);
  }
  if (appraiser_) {
    Usage& usage = appraiser_->usage;
    for (const Event& event : events) usage.prefetch(event.hash);
    const std::scoped_lock lock{appraiser_mutex_};
    if (sweeps) usage.remove_expired(now);
    for (const Event& event : events) usage.note(event);
  }
  curve_->play(events, now);
  return true;
}

bool Policy::catch_up(Now now) {
  const std::unique_lock learning{learning_mutex_, std::try_to_lock};
  // Events that waited long would meet simulators from which their items had expired.
  return learning && play_batch(now.tick > swept_at_ ? 1 : Sampler::kBatchEvents, now);
}

CurveReading Policy::read_curve(Now now) {
  const std::scoped_lock learning{learning_mutex_};
  for (std::size_t left = Sampler::kMaxEvents; left != 0 && play_batch(1, now);)
    left -= Sampler::kBatchEvents;
  return curve_->read(now);
}

void Policy::restart_curve() {
  const std::scoped_lock learning{learning_mutex_};
  curve_->restart();
}

}  // namespace cuckood::store
