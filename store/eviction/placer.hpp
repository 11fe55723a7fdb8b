#pragma once

#include "store/base/config.hpp"
#include "store/eviction/plan.hpp"

namespace cuckood::store {

// Says which queue a written item joins. The fixed rules use two queues in all.
struct Placer {
  Eviction mode = Eviction::kLru;

  [[nodiscard]] bool adapts() const { return mode == Eviction::kAdaptive; }
  // Null if it adapts.
  [[nodiscard]] const FixedRule* fixed_rule() const {
    return adapts() ? nullptr : mode == Eviction::kLru ? &kLruRule : &kS3FifoRule;
  }
  [[nodiscard]] Queue queue_for(Stage stage, std::size_t bytes) const {
    return {stage, adapts() ? band_of(bytes) : 0};
  }

  [[nodiscard]] Placement place_new(Arrival arrival) const {
    if (!arrival.follows_miss && adapts()) return {Stage::kWaiting};
    // A key that comes back may be wanted. Even if it is not, it must not evict a new item: that
    // one would be missed in its turn, and so would all the rest of a burst that was a little too
    // large.
    return {arrival.is_ghost ? Stage::kMain : Stage::kTrial};
  }

  // For an overwrite. The adaptive policy takes the item for a new one, or sessions that were once
  // read and rewritten would fill the main queue.
  [[nodiscard]] Placement place_rewritten(Placement old) const {
    const std::uint8_t reads = adapts() ? 0 : old.reads;
    if (old.stage == Stage::kMain) return {Stage::kMain, reads, true};
    return {adapts() ? Stage::kWaiting : Stage::kTrial, reads};
  }
  // For one that leaves the item where it lies, given the part of the cache written since it joined
  // its queue. If that is little, starting again would only let it live twice.
  [[nodiscard]] Placement keep_in_place(Placement old, double written_since) const {
    return {old.stage, place_rewritten(old).reads, old.rewritten || written_since > 1.0 / 16};
  }
};

}  // namespace cuckood::store
