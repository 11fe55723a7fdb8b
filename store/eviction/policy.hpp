#pragma once

#include <mutex>

#include "store/base/config.hpp"
#include "store/eviction/curve.hpp"
#include "store/eviction/sampler.hpp"
#include "store/eviction/shadows.hpp"
#include "store/eviction/surge.hpp"

namespace cuckood::store {

// About what an item takes in a table and a ghost filter.
inline constexpr std::size_t kIndexBytesPerItem = 14;

// What a shard has seen since it last told the policy, in bytes.
struct Tally {
  std::size_t new_items = 0;
  std::size_t magnitudes = 0;  // Of the new items, each times its size.
  std::size_t refills = 0;     // Among them,
  std::size_t returns = 0;     // and of those, the ones whose ghost was remembered.
  std::size_t first_reads = 0;
  std::size_t evictions = 0;
};

// Decides what stays in a store: which rule is in force, and which queue is evicted from next. Each
// shard speaks to it through a ShardPolicy. Thread-safe, and takes no shard's lock.
class Policy {
 public:
  // `maintenance` is signalled when catch_up() has work.
  Policy(const Config& config, Wakeup& maintenance);

  [[nodiscard]] const Rule& rule() const { return *rule_; }
  [[nodiscard]] bool needs_ghosts() const { return mode_ != Eviction::kLru; }
  [[nodiscard]] Plan plan(const QueueShapes& queues) const;

  // Makes the adaptive or LRU policy keep proven items over new ones, for loading them in bulk.
  void favour_proven_items(bool favours);
  // For when what the shadows hold no longer says anything: after a flush, or with a new limit.
  void start_afresh(std::size_t cache_bytes);
  // Items are measured as if they were not compressed, so compression makes the cache seem larger.
  void resize(double cache_bytes);

  void note(const Tally& tally, Stamp now);
  [[nodiscard]] Sampler& sampler() { return sampler_; }
  // Runs some sampled events through the shadows, and chooses the rule again. Returns false if
  // there were too few.
  bool catch_up(Now now);

  // It first runs the events that are waiting.
  [[nodiscard]] CurveReading read_curve(Now now);
  void restart_curve();

 private:
  [[nodiscard]] bool play_batch(std::size_t least_events, Now now);
  void choose_rule();

  const Eviction mode_;
  const bool evicts_;
  const std::size_t shards_;
  Relaxed<const Rule*> rule_;
  Relaxed<double> cache_bytes_;
  Sampler sampler_;

  alignas(kCacheLineBytes) mutable SpinMutex history_mutex_;
  History history_;
  Surge surge_;
  Relaxed<bool> is_surge_on_;
  Relaxed<double> time_;  // In caches' worth of new items.

  alignas(kCacheLineBytes) std::mutex shadows_mutex_;  // Also guards writes to rule_.
  std::optional<Shadows> shadows_;
  std::optional<Curve> curve_;  // Never empty.
  Tick swept_at_ = 0;
  bool favours_proven_items_ = false;
};

}  // namespace cuckood::store
