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
  void note_step(std::ptrdiff_t pages_freed);
  [[nodiscard]] bool is_needed() const { return fruitless_steps_ >= kLongRunSteps; }

  // Returns the pages freed, or nothing if it found no page that is better than the head. Unless
  // `is_urgent`, it evicts only what the plan would.
  [[nodiscard]] std::optional<std::ptrdiff_t> evict(Plan plan, Stamp head_age, bool is_urgent,
                                                    Now now) const;

 private:
  static constexpr std::ptrdiff_t kLongRunSteps = 512;  // A few milliseconds.

  const PagePool& pool_;
  const Shards& shards_;
  Relaxed<std::ptrdiff_t> fruitless_steps_;  // Threads may lose each other's counts.
};

}  // namespace cuckood::store
