#pragma once

#include <memory>
#include <mutex>

#include "store/engine/entry.hpp"
#include "store/engine/feature.hpp"
#include "store/reclaim/page_reclaim.hpp"
#include "store/reclaim/resizer.hpp"

namespace cuckood::store {

// Keys to items in RAM, within a memory limit: the shards, the pool and their maintenance.
// Thread-safe.
//
// It starts no thread. Background work is jobs(), which BackgroundThreads run in production and a
// test steps by hand. Writers do enough of that work to stay correct and within the limit even if
// nobody does.
class Engine {
 public:
  // The clock must outlive it. Throws std::system_error if the memory cannot be reserved.
  Engine(const Config& config, const Clock& clock);

  [[nodiscard]] const Config& config() const { return shared_.config; }
  [[nodiscard]] const Clock& clock() const { return clock_; }
  // Reads the clock, and first carries out a flush that has come due.
  [[nodiscard]] Now now();
  // `text` is 1 to kMaxKeyBytes long.
  [[nodiscard]] Key key(std::string_view text) const {
    return {text, hash_of(text, shared_.config.seed), shared_.tenants.owner_of(text)};
  }
  [[nodiscard]] Key key(std::string_view text, const TenantMap& tenants) const {
    return {text, hash_of(text, shared_.config.seed), tenants.owner_of(text)};
  }

  [[nodiscard]] std::shared_ptr<const TenantMap> tenant_map() const {
    return shared_.tenants.map();
  }
  [[nodiscard]] bool has_several_tenants() const { return shared_.tenants.are_several(); }
  // They must be fit for a TenantMap. Returns the ids that are no longer the same tenant's. For one
  // thread at a time.
  TenantSet set_tenants(const std::vector<TenantSpec>& tenants);
  // Its reserve, and an equal part of what is not reserved.
  [[nodiscard]] double fair_share(TenantId tenant) const {
    return shared_.tenants.fair_share(tenant);
  }
  [[nodiscard]] double share_reserved_by_others(TenantId tenant) const {
    return shared_.tenants.reserved_share() - shared_.tenants.reserve_share(tenant);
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
    shard.share_in_migration();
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
    shard.share_in_migration();
    if (entry.changed_shard_) resizer_.finish_write(shard, lock, pages_before, now);
  }
  // A count that rises with the eviction that this thread has had to do for its writes.
  [[nodiscard]] static std::uint64_t work_of_this_thread() { return items_judged_by_this_thread; }

  // Removes every item, in time that does not depend on their number, and cancels flush_at().
  void flush();
  // Flushes when that time comes. There is one such time: a later call replaces it.
  void flush_at(Expiry when);
  [[nodiscard]] Expiry flush_time() const { return flush_time_.load(); }

  [[nodiscard]] Stats stats(Now now) const;
  // By tenant id. Each is for that tenant with more or less memory than it has.
  [[nodiscard]] std::vector<CurveReading> curves(Now now);
  [[nodiscard]] CurveReading curve(Now now, const TenantSet& tenants = kAllTenants);
  // Of the items that were evicted for good.
  [[nodiscard]] const KeySample& evicted_keys() const { return shared_.evicted_keys; }
  void reset_counts();
  // It is called under a shard's lock, until it is replaced by null.
  void report_evictions_to(EvictionListener* listener) { shared_.eviction_listener = listener; }

  // Has the limit pay for memory that the caller takes from the heap, or with a negative number,
  // has given back.
  void charge(std::ptrdiff_t bytes) {
    shared_.pool.add_outside_bytes(PagePool::Outside::kOther, bytes);
    shared_.wakeup.signal();
  }
  // Whether that many bytes could be charged, and the limit still hold.
  [[nodiscard]] bool can_pay(std::size_t bytes) const {
    return shared_.config.evicts ||
           shared_.pool.spare_pages() >= static_cast<std::ptrdiff_t>(pages_for(bytes));
  }
  // False if the machine does not have that much, or if features would leave too little of it.
  [[nodiscard]] bool can_work_within(std::size_t bytes) const;
  // Returns false if the machine does not have that much. Maintenance brings usage down to a lower
  // one. For one thread at a time.
  [[nodiscard]] bool set_memory_limit(std::size_t bytes);
  // Does up to that many pages of that work now.
  void give_memory_back(std::size_t pages, IfTierIsBehind choice) {
    reclaimer_.give_back(pages, choice, clock_.read());
  }
  // From now on it holds all that the limit allows. A job takes that from the system, or the caller
  // can with the second, which takes a huge page and returns false once there is no more to take.
  void preallocate() { shared_.pool.preallocate(); }
  bool preallocate_some() { return shared_.pool.fault_in_ahead(); }
  // What it has taken from the system, of all that the limit pays for.
  [[nodiscard]] std::size_t bytes_in_use() const { return shared_.pool.bytes_in_use(); }
  [[nodiscard]] std::size_t limit_bytes() const { return shared_.pool.limit_bytes(); }
  [[nodiscard]] std::size_t limit_pages() const { return shared_.pool.limit_pages(); }
  [[nodiscard]] std::ptrdiff_t pages_past_limit() const;
  // Pages that hold bytes on their way to or from a client, and are not part of a stored item.
  [[nodiscard]] std::size_t transfer_pages() const { return shared_.pool.transfer_pages(); }
  [[nodiscard]] std::size_t transfer_pages(TenantId tenant) const {
    return shared_.tenants.transfer_pages(tenant);
  }
  // Those that a tenant's connections keep from being freed, as they report them. Stored items that
  // are being sent count too, once for each reader.
  [[nodiscard]] std::size_t pages_of_connections(TenantId tenant) const {
    return shared_.tenants[tenant].pages_of_connections;
  }
  void count_pages_of_connection(TenantId tenant, std::ptrdiff_t more) {
    shared_.tenants[tenant].pages_of_connections += more;
  }
  // Calls that once, when the store's transfer pages or its pages past the limit may have fallen.
  // Null calls it off.
  void wake_when_there_is_room(const Waker* wake) { shared_.pool.wake_when_there_is_room(wake); }

  [[nodiscard]] std::span<const Job> jobs() const { return jobs_; }
  // The step of the first job.
  bool maintenance_step();

  // The rest is for what is built on it. These two are for before any other thread uses it.
  void add(Feature& feature) { features_.push_back(&feature); }
  void add(Job job) { jobs_.push_back(std::move(job)); }
  [[nodiscard]] SharedState& shared() { return shared_; }
  [[nodiscard]] const Shards& shards() const { return shards_; }
  [[nodiscard]] Reclaimer& reclaimer() { return reclaimer_; }
  [[nodiscard]] Shard& shard_for(const Key& key) const {
    return *shards_[shard_of(key.hash, shared_.config.shards)];
  }
  // Past the limit it is refused only if `may_refuse` and the store may not evict. Call it with no
  // lock held.
  [[nodiscard]] std::optional<PageId> take_transfer_page(bool may_refuse);
  [[nodiscard]] CompressedTotals compressed_totals() const;
  // For tenants whose items have all gone: nothing that was learnt from those is kept.
  void forget(const TenantSet& tenants);
  // No CAS that the store has given out is above this.
  [[nodiscard]] std::uint64_t highest_cas() const;
  // Those that it gives out from now on are above `cas`.
  void skip_cas_past(std::uint64_t cas);
  // While items are loaded in bulk, proven ones are kept over new ones, and a store that may not
  // evict lends its reserve.
  enum class Loading : std::uint8_t { kNothing, kNewItems, kProvenItems };
  void set_loading(Loading loading);
  // Lets the tables grow in few steps for that many items of that many bytes in all, if those fit.
  // With none, they follow their items again.
  void expect_items(std::size_t items, std::size_t bytes);
  // These two are for adding items in bulk while clients are served. If the first is true, items
  // would be lost that a disk, or compression, is about to make room for. If the second is, they
  // would push others out for good, even with that many more pages.
  [[nodiscard]] bool is_making_room();
  [[nodiscard]] bool is_full_for_good(std::size_t pages_to_come = 0) const;

 private:
  void make_room_without_evicting(Now now);
  void flush_shards();

  SharedState shared_;
  Shards shards_;
  Reclaimer reclaimer_{shared_, shards_};
  Resizer resizer_{shared_, shards_, reclaimer_};
  const Clock& clock_;
  std::vector<Feature*> features_;
  std::vector<Job> jobs_;

  std::mutex flush_mutex_;
  std::atomic<Expiry> flush_time_{Expiry::never()};  // Written under flush_mutex_.
};

}  // namespace cuckood::store
