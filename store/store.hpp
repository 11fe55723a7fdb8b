#pragma once

#include <mutex>
#include <optional>

#include "store/config.hpp"
#include "store/entry.hpp"
#include "store/eviction/reclaimer.hpp"
#include "store/scan.hpp"
#include "store/stats.hpp"

namespace cuckood::store {

// Keys to items, within a memory limit. Thread-safe.
//
// It starts no thread. Background work is upkeep_step(), which an UpkeepThread calls in production
// and a test calls by hand. Writers do enough of that work to stay correct and within the limit
// even if nobody does.
class Store {
 public:
  // The clock must outlive it. Throws std::system_error if the memory cannot be reserved.
  Store(const Config& config, const Clock& clock);

  [[nodiscard]] const Config& config() const { return commons_.config; }
  [[nodiscard]] const Clock& clock() const { return clock_; }
  // Reads the clock, and first carries out a flush that has come due.
  [[nodiscard]] Now now();

  // `text` is 1 to kMaxKeyBytes long.
  [[nodiscard]] Key key(std::string_view text) const {
    return {text, hash_of(text, commons_.config.seed)};
  }

  // Calls use(Entry&) once, under the key's lock, so `use` must not call the store. Under access()
  // it may do anything but store().
  template <class Use>
  void access(const Key& key, Now now, Use use) {
    Shard& shard = shard_for(key);
    const std::scoped_lock lock{shard.mutex};
    Entry entry{shard, key, now};
    use(entry);
    if (entry.changed_shard()) shard.settle();
  }
  template <class Use>
  void write(const Key& key, Now now, Use use) {
    Shard& shard = shard_for(key);
    if (!commons_.config.evicts) reclaimer_.make_up_for(1, now);
    std::unique_lock lock{shard.mutex};
    if (!shard.index.is_ready()) make_ready(shard, lock, now);
    const std::size_t pages_before = shard.log.pages_taken();
    Entry entry{shard, key, now};
    use(entry);
    if (entry.changed_shard()) finish_write(shard, lock, pages_before, now);
  }

  // Removes every item, in time that does not depend on their number, and cancels flush_at().
  void flush();
  // Flushes when that time comes. There is one such time: a later call replaces it.
  void flush_at(Expiry when);
  [[nodiscard]] Expiry flush_time();

  // No CAS that the store has given out is above this.
  [[nodiscard]] std::uint64_t highest_cas() const;
  // Those that it gives out from now on are above `cas`.
  void skip_cas_past(std::uint64_t cas);

  [[nodiscard]] Scan scan() const { return Scan{shards_}; }
  [[nodiscard]] Stats stats(Now now) const;
  void reset_counters();

  // Returns false if the machine does not have that much. Upkeep brings usage down to a lower one.
  [[nodiscard]] bool set_memory_limit(std::size_t bytes);

  // A page for a Spool. Past the limit it is refused only if `may_refuse` and the store may not
  // evict. Call it with no lock held.
  [[nodiscard]] std::optional<PageId> take_transfer_page(bool may_refuse);
  [[nodiscard]] PagePool& pool() { return commons_.pool; }
  [[nodiscard]] Policy& policy() { return commons_.policy; }

  // Does some microseconds of background work, and returns false if there was none. For one thread.
  bool upkeep_step();
  [[nodiscard]] Wakeup& wakeup() { return commons_.wakeup; }

  // For code that looks inside, or starts a rebuild by hand.
  [[nodiscard]] Shard& shard(std::size_t number) const { return *shards_[number]; }

  [[nodiscard]] Shard& shard_for(const Key& key) const {
    return *shards_[shard_of(key.hash, commons_.config.shards)];
  }

 private:
  void make_ready(Shard& shard, std::unique_lock<SpinMutex>& lock, Now now);
  void finish_write(Shard& shard, std::unique_lock<SpinMutex>& lock, std::size_t pages_before,
                    Now now);
  void table_step(Shard& shard, std::unique_lock<SpinMutex>& lock, Now now);
  bool background_table_step(Now now);
  bool return_unneeded_memory(Now now);
  void flush_shards();

  Commons commons_;
  Shards shards_;
  Reclaimer reclaimer_{commons_, shards_};
  const Clock& clock_;

  std::mutex flush_mutex_;
  std::atomic<bool> flush_is_pending_{false};
  Expiry flush_time_ = Expiry::never();  // Guarded by flush_mutex_.

  // The background thread's own.
  std::size_t rebuilding_shard_ = 0;
  Tick memory_last_needed_ = 0;
};

}  // namespace cuckood::store
