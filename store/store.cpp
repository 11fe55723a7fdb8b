#include "store/store.hpp"

#include <algorithm>
#include <bit>

#include "store/eviction/harvest.hpp"

namespace cuckood::store {

std::size_t default_shard_count(std::size_t memory_bytes, std::size_t threads) {
  const std::size_t affordable = memory_bytes / 50 / (kQueues.size() * kPageBytes / 2);
  const std::size_t wanted = std::max<std::size_t>(64, 16 * threads);
  return std::bit_floor(std::clamp<std::size_t>(std::min(affordable, wanted), 1, kMaxShards));
}

Store::Store(const Config& config, const Clock& clock) : commons_{config}, clock_{clock} {
  if (!config.evicts) pool().keep_reserve();
  Random seeds{config.seed};
  for (std::size_t number = 0; number < config.shards; ++number) {
    shards_.push_back(
        std::make_unique<Shard>(commons_, static_cast<std::uint16_t>(number), seeds.next()));
  }
}

Now Store::now() {
  const Now now = clock_.read();
  if (flush_is_pending_.load(std::memory_order_acquire)) {
    const std::scoped_lock lock{flush_mutex_};
    if (flush_time_.has_passed(now)) flush_shards();
  }
  return now;
}

void Store::flush() {
  const std::scoped_lock lock{flush_mutex_};
  flush_shards();
}

void Store::flush_at(Expiry when) {
  const std::scoped_lock lock{flush_mutex_};
  flush_time_ = when;
  flush_is_pending_ = true;
}

Expiry Store::flush_time() {
  const std::scoped_lock lock{flush_mutex_};
  return flush_time_;
}

std::uint64_t Store::highest_cas() const {
  std::uint64_t count = 0;
  for (const auto& shard : shards_) {
    const std::scoped_lock lock{shard->mutex};
    count = std::max(count, shard->cas_count);
  }
  return (count + 1) * shards_.size() - 1;
}

void Store::skip_cas_past(std::uint64_t cas) {
  for (const auto& shard : shards_) {
    const std::scoped_lock lock{shard->mutex};
    shard->cas_count = std::max(shard->cas_count, cas / shards_.size());
  }
}

void Store::flush_shards() {
  for (const auto& shard : shards_) {
    const std::scoped_lock lock{shard->mutex};
    shard->flush();
    shard->settle();
  }
  policy().start_afresh(pool().limit_bytes());
  flush_time_ = Expiry::never();
  flush_is_pending_ = false;
}

// One step of a rebuild. Getting a page and zeroing it are done with the lock released.
void Store::table_step(Shard& shard, std::unique_lock<SpinMutex>& lock, Now now) {
  PagePool& pool = commons_.pool;
  if (shard.index.is_migrating()) {
    shard.migrate_step();
  } else if (shard.wants_page()) {
    if (!commons_.config.evicts && pool.spare_pages() <= 0 && shard.index.outgrows_a_table()) {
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
void Store::make_ready(Shard& shard, std::unique_lock<SpinMutex>& lock, Now now) {
  while (!shard.index.is_ready()) {
    shard.index.begin_rebuild(Rebuild::kGrow);
    table_step(shard, lock, now);
  }
}

void Store::finish_write(Shard& shard, std::unique_lock<SpinMutex>& lock, std::size_t pages_before,
                         Now now) {
  const std::size_t pages_taken = shard.log.pages_taken() - pages_before;
  const bool is_crowded = shard.is_crowded();
  shard.settle();
  if (shard.is_writers_turn_to_migrate() || (shard.wants_page() && !shard.index.is_migrating())) {
    table_step(shard, lock, now);
  }
  lock.unlock();
  if (is_crowded) {
    ShardHold hold{shard};
    if (shard.log.pages() != 0) evict_oldest(hold, shard.own_plan(), now);
  }
  if (pages_taken != 0) reclaimer_.make_up_for(pages_taken, now);
}

std::optional<PageId> Store::take_transfer_page(bool may_refuse) {
  reclaimer_.make_up_for(1, clock_.read());
  if (may_refuse && !commons_.config.evicts && pool().spare_pages() <= 0) return std::nullopt;
  pool().count_transfer(1);
  return pool().take();
}

bool Store::set_memory_limit(std::size_t bytes) {
  const bool accepted = pool().set_limit(bytes);
  if (accepted) policy().start_afresh(bytes);
  wakeup().signal();
  return accepted;
}

// Keeps to one shard until it is done, so that few shards hold two tables at a time.
bool Store::background_table_step(Now now) {
  for (std::size_t looked = 0; looked < shards_.size(); ++looked) {
    if (commons_.ledger[rebuilding_shard_].has_table_work) {
      Shard& shard = *shards_[rebuilding_shard_];
      std::unique_lock lock{shard.mutex};
      table_step(shard, lock, now);
      return true;
    }
    rebuilding_shard_ = (rebuilding_shard_ + 1) % shards_.size();
  }
  return false;
}

// Memory goes back at once if the limit has been lowered. Otherwise it goes only when most of it
// has long lain free, since what comes back later comes in small pages, which are slower.
bool Store::return_unneeded_memory(Now now) {
  constexpr Tick kPatience = 30 * kTicksPerSecond;
  constexpr std::size_t kKeptPages = (16 << 20) / kPageBytes;
  constexpr std::size_t kOvershootPages = Reclaimer::kOverdraftPages + 32;
  const std::size_t resident = pool().resident_pages();
  if (resident <= 2 * pool().used_pages() + kKeptPages) memory_last_needed_ = now.tick;
  const bool unneeded = resident > pool().limit_pages() + kOvershootPages ||
                        now.tick - memory_last_needed_ > kPatience;
  return unneeded && pool().return_free_page_to_system();
}

bool Store::upkeep_step() {
  const Now time = now();
  // The urgent kinds each get a turn, so that a stream of one cannot starve another.
  bool worked = reclaimer_.restore_cushion(time);
  worked = policy().catch_up(time) || worked;
  worked = background_table_step(time) || worked;
  worked = reclaimer_.sweep_expired(time) || worked;
  worked = return_unneeded_memory(time) || worked;
  return worked || reclaimer_.release_flushed() || reclaimer_.compact_sparse_page(time);
}

}  // namespace cuckood::store
