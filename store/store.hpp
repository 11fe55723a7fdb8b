#pragma once

#include <mutex>
#include <optional>

#include "store/base/config.hpp"
#include "store/entry.hpp"
#include "store/maintenance/page_reclaim.hpp"
#include "store/maintenance/resizer.hpp"
#include "store/prefix_deleter.hpp"
#include "store/scan.hpp"

namespace cuckood::store {

class BackgroundCompression;
class FlashReader;

// Each shard is read under its own lock, so the sums are not of one instant.
struct Stats : StoreCounts {
  std::uint64_t oldest_idle_seconds = 0;  // Of the item next in line for eviction.
  std::uint64_t evicted_with_expiry = 0;
  std::uint64_t item_pages = 0;
  std::string_view eviction_rule;
  double eviction_share = 0;     // The most that new items may hold, by the rule in force.
  double compression_ratio = 1;  // Of the values that are compressed.
  double seconds_compressing = 0;
  double seconds_expanding = 0;
  double seconds_training = 0;
  std::optional<FlashCounts> flash;
  std::uint64_t items_only_on_disk = 0;  // "curr_items" counts those in RAM.
};

// Keys to items, within a memory limit. Thread-safe.
//
// It starts no thread. Background work is maintenance_step(), which a MaintenanceThread calls in
// production and a test calls by hand. Writers do enough of that work to stay correct and within
// the limit even if nobody does.
class Store {
 public:
  // The clock must outlive it. Throws std::system_error if the memory cannot be reserved.
  Store(const Config& config, const Clock& clock);
  ~Store();

  // From now on, evicted items go to the disk, which must outlive all use of the store. Call it at
  // most once, while the store is empty and no other thread uses it. The store must evict.
  void use_disk(Disk& disk, const FlashConfig& config);
  // Null if there is no disk.
  [[nodiscard]] FlashTier* flash() const { return shared_.flash.get(); }

  [[nodiscard]] const Config& config() const { return shared_.config; }
  [[nodiscard]] const Clock& clock() const { return clock_; }
  // Reads the clock, and first carries out a flush that has come due.
  [[nodiscard]] Now now();

  // `text` is 1 to kMaxKeyBytes long.
  [[nodiscard]] Key key(std::string_view text) const {
    return {text, hash_of(text, shared_.config.seed)};
  }

  // Calls use(Entry&) once, under the key's lock, so `use` must not call the store. Under access()
  // it may do anything but store().
  template <class Use>
  void access(const Key& key, Now now, Use use) {
    Shard& shard = shard_for(key);
    const std::scoped_lock lock{shard.mutex};
    Entry entry{shard, key, now};
    use(entry);
    if (entry.changed_shard_) shard.settle();
  }
  template <class Use>
  void write(const Key& key, Now now, Use use) {
    Shard& shard = shard_for(key);
    if (!shared_.config.evicts) make_room_without_evicting(now);
    std::unique_lock lock{shard.mutex};
    if (!shard.index.is_ready()) resizer_.make_ready(shard, lock, now);
    const std::size_t pages_before = shard.log.pages_taken();
    Entry entry{shard, key, now};
    use(entry);
    if (entry.changed_shard_) resizer_.finish_write(shard, lock, pages_before, now);
  }

  // A count that rises with the eviction that this thread has had to do for its writes.
  [[nodiscard]] static std::uint64_t work_of_this_thread() { return items_judged_by_this_thread; }

  // Removes every item, in time that does not depend on their number, and cancels flush_at().
  void flush();
  // Flushes when that time comes. There is one such time: a later call replaces it.
  void flush_at(Expiry when);
  [[nodiscard]] Expiry flush_time() const { return flush_time_.load(); }

  // maintenance_step() does its work.
  [[nodiscard]] PrefixDeleter& prefix_deleter() { return prefix_deleter_; }

  // No CAS that the store has given out is above this.
  [[nodiscard]] std::uint64_t highest_cas() const;
  // Those that it gives out from now on are above `cas`.
  void skip_cas_past(std::uint64_t cas);

  [[nodiscard]] Scan scan() const { return Scan{shards_}; }
  // Calls visit(ItemView) with the live items of a rank, oldest first. No other thread may use the
  // store meanwhile.
  void for_each_item(Rank rank, Now now, const Scan::Visit& visit) const;
  // The same, but it gives their memory back to the system as it goes. Afterwards the store is good
  // only for further calls of these two.
  void take_each_item(Rank rank, Now now, const Scan::Visit& visit);
  // While items are loaded in bulk, proven ones are kept over new ones, and a store that may not
  // evict lends its reserve.
  enum class Loading : std::uint8_t { kNothing, kNewItems, kProvenItems };
  void set_loading(Loading loading);

  // For a BlockExpander, and for saving compressed items as they are.
  [[nodiscard]] const Dictionaries& dictionaries() const { return shared_.dictionaries; }
  [[nodiscard]] CompressedTotals compressed_totals() const;
  // For loading them into a store that compresses, while no other thread uses it.
  void restore_dictionary(DictionaryId id, std::unique_ptr<Dictionary> dictionary);

  [[nodiscard]] Stats stats(Now now) const;
  [[nodiscard]] CurveReading curve(Now now);
  // Of the items that were evicted for good.
  [[nodiscard]] const KeySample& evicted_keys() const { return shared_.evicted_keys; }
  void reset_counts();

  // It is called under a shard's lock, until it is replaced by null.
  void report_evictions_to(EvictionListener* listener) { shared_.eviction_listener = listener; }

  // Has the limit pay for memory that the caller takes from the heap, or with a negative number,
  // has given back.
  void charge(std::ptrdiff_t bytes) {
    shared_.pool.add_outside_bytes(bytes);
    shared_.wakeup.signal();
  }

  // Whether that many bytes could be charged, and the limit still hold.
  [[nodiscard]] bool can_pay(std::size_t bytes) const {
    return shared_.config.evicts ||
           shared_.pool.spare_pages() >= static_cast<std::ptrdiff_t>(pages_for(bytes));
  }

  // False if the machine does not have that much, or if buffers would leave too little of it.
  [[nodiscard]] bool can_work_within(std::size_t bytes) const;
  // Returns false if the machine does not have that much. Maintenance brings usage down to a lower
  // one. For one thread at a time.
  [[nodiscard]] bool set_memory_limit(std::size_t bytes);
  // Does up to that many pages of that work now.
  void give_memory_back(std::size_t pages, IfDiskIsBehind choice) {
    reclaimer_.give_back(pages, choice, clock_.read());
  }
  // What it has taken from the system, of all that the limit pays for.
  [[nodiscard]] std::size_t bytes_in_use() const { return shared_.pool.bytes_in_use(); }
  [[nodiscard]] std::size_t limit_bytes() const { return shared_.pool.limit_bytes(); }
  [[nodiscard]] std::size_t limit_pages() const { return shared_.pool.limit_pages(); }
  [[nodiscard]] std::ptrdiff_t pages_past_limit() const;
  // Pages that hold bytes on their way to or from a client, and are not part of a stored item.
  [[nodiscard]] std::size_t transfer_pages() const { return shared_.pool.transfer_pages(); }

  // Does some microseconds of background work, and returns false if there was none. For one thread.
  bool maintenance_step();
  // The same for training a dictionary, which takes milliseconds. It may be another thread.
  bool training_step();
  // The same for the disk's writing, and for that and a read. A MaintenanceThread has threads for
  // these too.
  bool disk_write_step();
  bool disk_step();

 private:
  friend class DiskScan;
  friend class ItemSample;
  friend class MaintenanceThread;
  friend class PageBuffer;
  friend class Prefetcher;
  friend class Recall;
  friend struct Internals;  // Tests define it, to look inside.

  [[nodiscard]] Shard& shard_for(const Key& key) const {
    return *shards_[shard_of(key.hash, shared_.config.shards)];
  }
  // Past the limit it is refused only if `may_refuse` and the store may not evict. Call it with no
  // lock held.
  [[nodiscard]] std::optional<PageId> take_transfer_page(bool may_refuse);
  void make_room_without_evicting(Now now);
  void flush_shards();

  SharedState shared_;
  Shards shards_;
  Reclaimer reclaimer_{shared_, shards_};
  Resizer resizer_{shared_, shards_, reclaimer_};
  PrefixDeleter prefix_deleter_{shared_, shards_};
  const Clock& clock_;
  std::unique_ptr<BackgroundCompression> compression_;  // Null unless it compresses.
  std::unique_ptr<FlashReader> flash_reader_;           // Null unless there is a disk.

  bool is_loading_ = false;
  std::mutex flush_mutex_;
  std::atomic<Expiry> flush_time_{Expiry::never()};  // Written under flush_mutex_.
};

}  // namespace cuckood::store
