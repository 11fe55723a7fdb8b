#include "store/reclaim/resizer.hpp"

#include "store/reclaim/page_reclaim.hpp"

namespace cuckood::store {

// One step of a rebuild. Getting a page and zeroing it are done with the lock released.
void Resizer::step(Shard& shard, Lock& lock, Now now) {
  PagePool& pool = shared_.pool;
  if (shard.index.is_migrating()) {
    shard.migrate_step();
  } else if (shard.wants_page()) {
    if (!shared_.config.evicts && pool.spare_pages() <= 0 && shard.index.outgrows_a_table()) {
      shard.abandon_rebuild();
    } else {
      lock.unlock();
      reclaimer_.make_up_for(1, now);
      const PageId page = pool.take();
      std::memset(pool.bytes(page), 0, kPageBytes);
      lock.lock();
      shard.add_page(page);
    }
  }
  shard.settle();
}

// The shard has no table yet, or writers have filled the stash faster than the rebuild could go.
void Resizer::make_ready(Shard& shard, Lock& lock, Now now) {
  while (!shard.index.is_ready()) {
    shard.index.begin_rebuild(Rebuild::kGrow);
    step(shard, lock, now);
  }
}

void Resizer::finish_write(Shard& shard, Lock& lock, std::size_t pages_before, Now now) {
  const std::size_t pages_taken = shard.log.pages_taken() - pages_before;
  const bool is_crowded = shard.is_crowded();
  shard.settle();
  // Writers would begin a second table in every shard. The background finishes one at a time.
  const bool adds_page =
      shard.wants_page() && !shard.index.is_migrating() && !shared_.pool.is_exhausted();
  if (adds_page) step(shard, lock, now);
  lock.unlock();
  if (is_crowded) {
    ReclaimLock evicting{shard};
    if (shard.log.pages() != 0 && !shared_.tenants.are_several())
      evict_oldest(evicting, shard.own_plan(), IfTierIsBehind::kDrop, now);
  }
  if (pages_taken != 0) reclaimer_.make_up_for(pages_taken, now);
}

// Keeps to one shard until it is done, so that few shards hold two tables at a time.
bool Resizer::background_step(Now now) {
  // Some tens of microseconds. On a busy core, the thread gets only one call in a time slice.
  constexpr std::size_t kMigrationStepsPerCall = 32;
  if (!shared_.has_table_work || !shared_.has_table_work.exchange(false)) return false;
  for (std::size_t looked = 0; looked < shards_.size(); ++looked) {
    if (shared_.summaries[rebuilding_shard_].has_table_work) {
      Shard& shard = *shards_[rebuilding_shard_];
      for (std::size_t steps = 0; steps < kMigrationStepsPerCall; ++steps) {
        std::unique_lock lock{shard.mutex};
        step(shard, lock, now);
        if (!shard.index.is_migrating()) break;
      }
      shared_.has_table_work = true;
      return true;
    }
    rebuilding_shard_ = (rebuilding_shard_ + 1) % shards_.size();
  }
  return false;
}

}  // namespace cuckood::store
