#pragma once

#include <tuple>

#include "store/eviction/ghosts.hpp"
#include "store/item/item.hpp"
#include "store/shard/tenants.hpp"

namespace cuckood::store {

// A stored item, as the policy sees it.
struct Resident {
  Hash hash;
  TenantId tenant;  // The page's record has it too, but reading that is a cache miss.
  Item& item;
  std::size_t bytes;  // All that it takes, wherever that lies.
  const Page& page;

  [[nodiscard]] Placement place() const {
    return {page.queue.stage(), item.frequency, item.rewritten};
  }
};

inline void mark(Item& item, Placement place) {
  static_assert(Item::kMaxFrequency == Placement::kMostReads);
  item.frequency = place.reads & Item::kMaxFrequency;
  item.rewritten = place.rewritten;
}

// The policies' side of one shard. It is told what happens to the shard's keys, and says where
// items go and which may stay. Guarded by the shard's lock, except for prefetch().
class ShardPolicy {
 public:
  // Without tenants, every read writes to `reads`, so it should share a cache line with the lock.
  ShardPolicy(const Tenants& tenants, PagePool& pool, ReadTally& reads)
      : ghosts{pool}, tenants_{tenants}, pool_{pool}, reads_{reads} {}

  Ghosts ghosts;

  void note_read(Resident read) {
    Item& item = read.item;
    if (++tally(read.tenant).hits == kMostReadsTallied) hand_over_tally(read.tenant);
    // A hot item's header is left unwritten, so that cores can share its cache line.
    if (item.frequency < Item::kMaxFrequency) ++item.frequency;
    if (is_sampled(read)) hand_over_read(read);
  }
  void note_miss(const Key& key);
  // For a miss in RAM, even if a disk has the item.
  void note_regret(const Key& key) {
    if (tenants_.are_several()) tenants_[key.tenant].regret.note_miss(key.hash);
  }
  // These two need no lock.
  void prefetch_for_miss(const Key& key) const {
    sampler(key.tenant).prefetch(key.hash);
    prefetch_for_writing(&recent_misses_[key.hash % kRecentMisses]);
  }
  void prefetch_tally(TenantId tenant) const { prefetch_for_writing(&tallies_[tenant]); }
  void note_touch(Resident touched) {
    if (is_sampled(touched)) hand_over(Event::Kind::kTouch, touched);
  }
  void note_erase(Resident erased) {
    if (is_sampled(erased)) hand_over(Event::Kind::kErase, erased);
  }
  // For a key whose size is not known.
  void note_erase(Hash hash, TenantId tenant) {
    hand_over_if_known(Event::Kind::kErase, hash, tenant);
  }
  void hand_over_tally(TenantId tenant);

  // A write: ask where the item goes, store it with that placement's marks, and note it.
  [[nodiscard]] Arrival arrival_of(Hash hash) {
    std::uint16_t& miss = recent_misses_[hash % kRecentMisses];
    const bool follows_miss = miss == miss_fingerprint(hash);
    if (follows_miss) miss = 0;
    return {follows_miss, ghosts.recall(hash)};
  }
  [[nodiscard]] Placer placer(TenantId tenant) const { return tenants_[tenant].policy.placer(); }
  [[nodiscard]] Queue queue_for(TenantId tenant, Stage stage, std::size_t bytes) const {
    return placer(tenant).queue_for(stage, bytes).of(tenant);
  }
  // For an overwrite in place.
  [[nodiscard]] Placement keep_in_place(Resident old) const {
    const auto age = static_cast<double>(age_of(old.page.written_at, pool_.stamp()));
    return placer(old.tenant)
        .keep_in_place(old.place(), age / static_cast<double>(pool_.limit_pages()));
  }
  // Also for one that is refused, since a larger cache might have had room for it.
  void note_new(Resident stored, Arrival arrival) {
    if (is_sampled(stored)) hand_over_new(stored, arrival);
  }
  void note_rewrite(Resident stored, bool is_same_size) {
    if (is_sampled(stored)) {
      hand_over(Event::Kind::kBlindWrite, stored);
    } else if (!is_same_size) {
      note_erase(stored.hash, stored.tenant);  // It may have shrunk out of the sample.
    }
  }

  // To be called before a run of calls to judge(), with the shard's number of items.
  void prepare_to_evict(std::size_t items) {
    if (tenants_[kOtherKeys].policy.needs_ghosts()) ghosts.fit(items);
  }
  // For an item at the head of the plan's queue. Nothing means that it is to be evicted.
  [[nodiscard]] std::optional<Placement> judge(const Plan& plan, Resident oldest) {
    const auto place = plan.judge(oldest.place());
    if (place) return place;
    if (plan.leaves_ghosts()) ghosts.remember(oldest.hash);
    if (tenants_.are_several())
      tenants_[oldest.tenant].regret.note_eviction(oldest.hash, oldest.bytes);
    return std::nullopt;
  }
  // When one of a few items has to go, it is the least by this measure.
  [[nodiscard]] std::tuple<bool, unsigned, Tick> worth(Resident each) const {
    return {!tenants_.is_borrowing(each.tenant), +each.item.frequency, +each.item.accessed_at};
  }

  void flush();

 private:
  static constexpr std::size_t kRecentMisses = 512;
  static constexpr std::uint16_t kMostReadsTallied = 4096;

  [[nodiscard]] static std::uint16_t miss_fingerprint(Hash hash) {
    return static_cast<std::uint16_t>(hash >> 16 | 1);
  }

  [[nodiscard]] ReadTally& tally(TenantId tenant) {
    return tenant == kOtherKeys ? reads_ : tallies_[tenant];
  }
  [[nodiscard]] Sampler& sampler(TenantId tenant) const {
    return tenants_[tenant].policy.sampler();
  }
  [[nodiscard]] bool is_sampled(Resident resident) const {
    return sampler(resident.tenant).picks(resident.hash, resident.bytes);
  }
  void hand_over(Event event, TenantId tenant);
  void hand_over(Event::Kind kind, Resident resident, bool is_new_item = false);
  void hand_over_new(Resident stored, Arrival arrival);
  void hand_over_read(Resident read);
  void hand_over_if_known(Event::Kind kind, Hash hash, TenantId tenant);

  const Tenants& tenants_;
  const PagePool& pool_;
  ReadTally& reads_;
  alignas(kCacheLineBytes) Hash last_read_ = 0;  // If a read was the last event to be handed over.
  unsigned repeats_ = 0;
  alignas(kCacheLineBytes) std::array<ReadTally, kMaxTenants> tallies_{};
  // Fingerprints, by hash. A miss that is pushed out makes its refill look blind, which is safe.
  alignas(kCacheLineBytes) std::array<std::uint16_t, kRecentMisses> recent_misses_{};
};

}  // namespace cuckood::store
