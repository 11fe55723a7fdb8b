#pragma once

#include <optional>

#include "store/reclaim/bypass.hpp"
#include "store/shard/shard.hpp"

namespace cuckood::store {

// Decides, across all shards, where the next free page comes from: flushed pages first, then
// expired items, then dead bytes if there are many, and only then the live items that the policy
// picks.
//
// The background thread keeps a cushion of up to 1% of the limit free. Writers do the same work
// when it falls behind. Thread-safe; call it with no shard locked.
//
// Eviction pauses while the lower tier is behind. Only a worker drops items then, when it has
// borrowed all that it may.
class Reclaimer {
 public:
  // While one lives, its thread waits for the tier instead.
  struct MayWaitForTier {
    MayWaitForTier() { ++count; }
    ~MayWaitForTier() { --count; }
    static inline thread_local unsigned count = 0;
  };

  Reclaimer(SharedState& shared, const Shards& shards) : shared_{shared}, shards_{shards} {}

  // For a writer that took, or is about to take, that many pages. It does nothing while most of the
  // cushion is left, a few steps while some is, and past the limit frees as many as
  // it took.
  void make_up_for(std::size_t pages, Now now);

  // If not, that would free nothing.
  [[nodiscard]] bool is_needed() const {
    return shared_.pool.spare_pages() < cushion_pages() * 3 / 4;
  }

  // Returns up to that many pages to the system, of those past the limit. It evicts if it must.
  void give_back(std::size_t pages, IfTierIsBehind choice, Now now);

  // Since the item that is next in line for eviction was read or written.
  [[nodiscard]] std::uint32_t next_victims_idle_seconds(Now now) const;

  // Background steps, all but the first for one thread. Each returns whether it did anything.
  bool restore_cushion(Now now);
  bool release_flushed();
  bool sweep_expired(Now now);
  bool compact_sparse_page(Now now);
  bool return_unneeded_memory(Now now);

 private:
  struct Effort {
    bool sweeps = true;
    unsigned haste = 0;  // How far the bar for staying is raised.
    std::size_t sample_size;
    bool may_bypass = false;
    IfTierIsBehind if_tier_is_behind = IfTierIsBehind::kKeep;
  };
  struct Outcome {
    std::ptrdiff_t pages_freed = 0;
    bool evicted = false;
    bool awaits_tier = false;  // If so, it did nothing.
  };
  struct Sample {
    PageId due = kNoPage;
    PageId deadest = kNoPage;
    std::size_t dead_bytes = 0;
  };

  [[nodiscard]] std::ptrdiff_t cushion_pages() const;
  [[nodiscard]] Sample sample(std::size_t size, Now now) const;
  // These return nothing if there is nothing left to free.
  std::optional<Outcome> step(Effort effort, Now now);
  std::optional<Outcome> evict(Effort effort, Now now);

  // These return the pages freed, less those taken.
  template <class Work>
  std::ptrdiff_t on_page(PageId page, Work work);
  std::ptrdiff_t release_flushed_pages(std::size_t shard);
  std::ptrdiff_t compact_page(PageId page, Now now);

  SharedState& shared_;
  const Shards& shards_;
  Bypass bypass_{shared_.pool, shards_};
  std::atomic<std::uint64_t> overruns_{0};  // Times that a worker could not wait for the disk.
  Tick memory_last_needed_ = 0;
};

}  // namespace cuckood::store
