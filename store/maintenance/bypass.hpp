#pragma once

#include <optional>

#include "store/shard/shard.hpp"

namespace cuckood::store {

// A way for writers to get memory from behind a long run of items that all deserve to stay.
//
// Such a run is usual when a cache first fills, since the most wanted items came first. Eviction
// frees nothing until it has moved them all, which may be gigabytes. So meanwhile writers evict
// from old pages further along the same queue. Thread-safe; call it with no shard locked.
class Bypass {
 public:
  Bypass(const PagePool& pool, const Shards& shards) : pool_{pool}, shards_{shards} {}

  // For each eviction at the head of a queue.
  void note_step(Queue queue, std::ptrdiff_t pages_freed);
  [[nodiscard]] bool is_needed(Queue queue) const {
    return fruitless_steps_[queue] >= kLongRunSteps;
  }

  // Evicts what the plan would from an old page. If it finds no such page and `is_urgent`, it
  // evicts items that were used long ago, of any age. Returns the pages freed, or nothing if it
  // did neither.
  [[nodiscard]] std::optional<std::ptrdiff_t> evict(const Plan& plan, Stamp head_age,
                                                    bool is_urgent, Now now) const;

 private:
  static constexpr std::ptrdiff_t kLongRunSteps = 512;  // A few milliseconds.

  const PagePool& pool_;
  const Shards& shards_;
  PerQueue<Relaxed<std::ptrdiff_t>> fruitless_steps_;  // Threads may lose each other's counts.
};

}  // namespace cuckood::store
