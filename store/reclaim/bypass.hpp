#pragma once

#include <optional>

#include "store/shard/shard.hpp"

namespace cuckood::store {

// A way for writers to get memory from behind a long run of items that all deserve to stay.
//
// Such a run is usual when a cache first fills, since the most wanted items came first. Eviction
// frees nothing until it has moved them all, which may be gigabytes. So meanwhile writers evict
// from pages whose turn would come next. Thread-safe; call it with no shard locked.
class Bypass {
 public:
  Bypass(const PagePool& pool, const Shards& shards) : pool_{pool}, shards_{shards} {}

  // For each eviction at the head of a queue.
  void note_step(Queue queue, std::ptrdiff_t pages_freed);
  [[nodiscard]] bool is_needed(Queue queue) const {
    return fruitless_steps_[queue.tenant()][queue] >= kLongRunSteps;
  }

  // Follows the plan in a page within `pages_due` of the head, of which it evicts most. Returns the
  // pages freed, or nothing if it found no such page.
  [[nodiscard]] std::optional<std::ptrdiff_t> evict(const Plan& plan, Stamp pages_due,
                                                    IfTierIsBehind choice, Now now) const;

 private:
  static constexpr std::ptrdiff_t kLongRunSteps = 512;  // A few milliseconds.

  const PagePool& pool_;
  const Shards& shards_;
  // Threads may lose each other's counts.
  std::array<PerQueue<Relaxed<std::int16_t>>, kMaxTenants> fruitless_steps_;
};

}  // namespace cuckood::store
