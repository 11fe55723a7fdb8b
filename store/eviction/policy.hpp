#pragma once

#include <memory>
#include <mutex>

#include "store/eviction/curve.hpp"

namespace cuckood::store {

// About what an item takes in a table and a ghost filter.
inline constexpr std::size_t kIndexBytesPerItem = 14;

// Decides which of a tenant's items stay: where they go, and which queue is evicted from next. Each
// shard speaks to it through a ShardPolicy. Thread-safe, and takes no shard's lock.
class Policy {
 public:
  // About what it takes for a store's only tenant.
  static constexpr std::size_t kMostBytes = 2 << 20;

  // `maintenance` is signalled when catch_up() has work. It is one of that many tenants'.
  Policy(const Config& config, Wakeup& maintenance, std::size_t tenants);

  [[nodiscard]] std::size_t memory_bytes() const;
  [[nodiscard]] Placer placer() const { return placer_; }
  [[nodiscard]] bool needs_ghosts() const { return mode_ != Eviction::kLru; }
  [[nodiscard]] Plan plan(const QueueShapes& queues) const;
  // The same, for all the shards and an eviction that is then carried out.
  [[nodiscard]] Plan plan_eviction(const QueueShapes& queues);
  // Of each queue's unread items.
  [[nodiscard]] PerQueue<Rank> ranks(const QueueShapes& queues) const;

  // Makes it keep proven items over new ones, for loading them in bulk.
  void favour_proven_items(bool favours) { favours_proven_items_ = favours; }
  // For when what it has learnt no longer says anything: after a flush, or with a new limit.
  void start_afresh(std::size_t cache_bytes);
  // Items are measured as if they were not compressed, so compression makes the cache seem larger.
  void resize(double cache_bytes);

  [[nodiscard]] Sampler& sampler() { return sampler_; }
  // Learns from some sampled events. Returns false if there were too few.
  bool catch_up(Now now);

  // It first runs the events that are waiting.
  [[nodiscard]] CurveReading read_curve(Now now);
  void restart_curve();

 private:
  [[nodiscard]] const FixedRule* fixed_rule() const;
  [[nodiscard]] bool play_batch(std::size_t least_events, Now now);

  const Eviction mode_;
  const bool evicts_;
  const std::size_t shards_;  // Of all the tenants, each of which has its own open pages.
  const std::size_t thinning_;
  Relaxed<Placer> placer_;
  Relaxed<bool> favours_proven_items_;
  Sampler sampler_;

  alignas(kCacheLineBytes) std::mutex learning_mutex_;  // Is taken first.
  double cache_bytes_ = 0;
  std::optional<Curve> curve_;  // Never empty.
  Relaxed<Tick> swept_at_;

  alignas(kCacheLineBytes) mutable SpinMutex appraiser_mutex_;  // Also guards writes to placer_.
  std::unique_ptr<Appraiser> appraiser_;                        // If it adapts.
};

}  // namespace cuckood::store
