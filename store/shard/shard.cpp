#include "store/shard/shard.hpp"

#include <cassert>

#include <algorithm>

#include "store/base/prefetch.hpp"

namespace cuckood::store {
namespace {

constexpr std::size_t kCrowdedLoadPercent = 95;
constexpr std::size_t kDeadBytesPerSummary = 4096;
constexpr std::size_t kMaxPagesAgainstDeadBytes = 64;

}  // namespace

Shard::Shard(SharedState& shared, std::uint16_t number, std::uint64_t seed)
    : index{shared.pool, shared.config.max_kicks, seed},
      policy{shared.tenants, shared.pool, reads},
      log{shared.pool, shared.dictionaries, number, shared.sweeps},
      shared_{shared},
      number_{number},
      eviction_dice_{seed} {}

bool Shard::can_afford(Queue queue, const Item& header, bool may_borrow) const {
  if (shared_.config.evicts) return true;
  const auto needed = static_cast<std::ptrdiff_t>(log.pages_needed(queue, header));
  if (!may_borrow && (needed != 0 || header.has_chain)) {
    const std::ptrdiff_t kept = tenants().pages_kept_from(queue.tenant());
    if (kept != 0 && pool().spare_pages() - needed < kept) return false;
  }
  // With a recoder, the pages of a large value may themselves be borrowed.
  const bool recodes = shared_.recoder != nullptr;
  if ((needed == 0 && !(recodes && header.has_chain)) || pool().spare_pages() >= needed)
    return true;
  constexpr std::size_t kPagesPastReserve = 32;
  const auto loan = static_cast<std::ptrdiff_t>(pool().reserve_pages() + kPagesPastReserve);
  if (recodes && may_borrow && pool().spare_pages() + loan >= needed) return true;
  // A few deletions free no whole page, but whoever made them expects room.
  const std::size_t dead_pages = pages_for(add_up(shared_.summaries).dead_bytes);
  const auto credit = static_cast<std::ptrdiff_t>(std::min(dead_pages, kMaxPagesAgainstDeadBytes));
  return pool().spare_pages() + credit >= needed;
}

Slot Shard::link(Hash hash, ItemRef item, Now now) {
  if (const Slot slot = index.insert(hash, item)) return slot;
  if (!index.is_rebuilding()) {
    const auto remedy = index.remedy();
    if (remedy == Rebuild::kReseed || (remedy == Rebuild::kGrow && may_grow())) {
      index.begin_rebuild(*remedy);
    }
  }
  if (index.is_rebuilding()) {
    if (const Slot slot = index.stash(hash, item)) return slot;
  }
  if (!shared_.config.evicts) return {};
  evict_neighbour(hash, now);
  return index.insert(hash, item);
}

// An insertion fails only if the first bucket has no free slot.
void Shard::evict_neighbour(Hash hash, Now now) {
  const auto worth = [this](Slot slot) { return policy.worth(resident(0, slot.item())); };
  Slot victim;
  index.for_each_home(hash, [&](Bucket& bucket) {
    assert(bucket.free_slots() == 0);
    for (Slot slot{&bucket, 0}; slot.index < Bucket::kSlots; ++slot.index) {
      if (!victim || worth(slot) < worth(victim)) victim = slot;
    }
    return true;
  });
  evict(victim, IfTierIsBehind::kDrop, now);
}

Plan Shard::own_plan() const {
  QueueShapes own{.now = pool().stamp()};
  for (const Queue queue : log.queues()) {
    if (log.pages(queue) == 0) continue;
    own.shapes[queue] = {static_cast<double>(log.pages(queue)),
                         age_of(log.oldest_stamp(queue), own.now)};
  }
  return tenants()[kOtherKeys].policy.plan(own);
}

// A larger table takes memory from items. In a full cache that is a loss, unless the table is small
// beside its items, or is making this shard drop items much younger than other shards keep.
bool Shard::growth_pays() const {
  const auto new_pages = static_cast<std::ptrdiff_t>(2 * index.pages());
  if (!shared_.config.evicts) return pool().spare_pages() >= new_pages;

  // A crowded table would take a tenant's items for another's.
  if (tenants().are_several()) return true;

  const Waste waste = estimate_totals(shared_.summaries, pool());
  // The last twentieth of the memory is better spent on items in shards that have free slots.
  const auto plenty = static_cast<std::ptrdiff_t>(pool().limit_pages() / 20);
  const auto dead_pages = static_cast<std::ptrdiff_t>(waste.dead_bytes / kPageBytes);
  if (waste.flushed_shard || pool().spare_pages() + dead_pages >= std::max(new_pages, plenty))
    return true;

  if (index.pages() * 32 < log.pages()) return true;
  const Queue queue = own_plan().queue;
  const Tenant& only = tenants()[kOtherKeys];
  const QueueTotals all = estimate_totals(only.queues, pool());
  const Queue elsewhere = only.policy.plan(all.queues).queue;
  const bool has_few_of_those =
      static_cast<double>(2 * log.pages(elsewhere) * shared_.config.shards) <
      all.queues.shapes[elsewhere].size;
  const Stamp others_age = all.queues.shapes[has_few_of_those ? elsewhere : queue].age;
  return age_of(log.oldest_stamp(queue), all.queues.now) < others_age / 2;
}

// A yes stands until the table has grown. A table that was let past 95% must not be refused later.
bool Shard::may_grow() {
  if (slots_worth_outgrowing_ != index.slots() && !growth_pays()) return false;
  if (shared_.config.evicts) slots_worth_outgrowing_ = index.slots();
  return true;
}

bool Shard::is_crowded() {
  return index.size() * 100 > index.slots() * kCrowdedLoadPercent && !index.is_rebuilding() &&
         shared_.config.evicts && !may_grow();
}

void Shard::remove(Slot slot) {
  log.kill(slot.item());
  index.erase(slot);
}

void Shard::erase(Slot slot) {
  forget_copy_in_tier(log[slot.item()].key());
  remove(slot);
}

Shard::Evictions& Shard::count_eviction(ItemRef ref) {
  const Item& item = log[ref];
  Evictions& of_tenant = evictions[log.queue_of(ref).tenant()];
  ++of_tenant.count;
  shared_.evicted_keys.count(eviction_dice_, item.key());
  if (!item.fetched) ++counts["evicted_unfetched"];
  if (!Expiry{item.expiry}.is_never()) ++of_tenant.with_expiry;
  return of_tenant;
}

bool Shard::evict(Slot slot, IfTierIsBehind choice, Now now) {
  using enum LowerTier::Put;
  const Item& item = log[slot.item()];
  const auto put = tier() != nullptr ? tier()->put(log, slot.item(), choice, now) : kRefused;
  if (put == kLater) return false;
  const bool is_on_disk = put == kTaken;
  if (EvictionListener* listener = shared_.eviction_listener) [[unlikely]] {
    listener->note_eviction(
        {item.key(), log.value_size(item), item.expiry, item.accessed_at, item.fetched, is_on_disk},
        now);
  }
  if (!is_on_disk) {
    Evictions& of_tenant = count_eviction(slot.item());
    of_tenant.last_at = now.tick;
    of_tenant.last_idle_seconds = now.seconds_since(item.accessed_at);
  }
  remove(slot);
  return true;
}

bool Shard::move_to_tier(Slot slot, Now now) {
  const bool is_taken = tier() != nullptr && tier()->put(log, slot.item(), IfTierIsBehind::kKeep,
                                                         now) == LowerTier::Put::kTaken;
  if (is_taken) remove(slot);
  return is_taken;
}

void Shard::lost(ItemRef item) {
  forget_copy_in_tier(log[item].key());
  count_eviction(item);
  log.kill(item);
}

void Shard::expire(Slot slot) {
  ++counts["reclaimed"];
  if (!log[slot.item()].fetched) ++counts["expired_unfetched"];
  erase(slot);
}

void Shard::flush() {
  index.clear();
  policy.flush();
  log.flush();
  slots_worth_outgrowing_ = 0;
  shared_.wakeup.signal();
}

void Shard::add_page(PageId page) {
  if (index.wants_page()) return index.add_page(page);
  if (policy.ghosts.wants_page()) return policy.ghosts.add_page(page);
  pool().release(page);
}

void Shard::take_turn_at_migration() {
  if (++requests_while_migrating_ % CuckooIndex::kBucketsPerStep != 0) return;
  migrate_step();
  settle();
}

void Shard::prefetch(ItemRef item) const {
  prefetch_for_reading(pool().address(item));
  prefetch_for_reading(pool().address(item) + kCacheLineBytes - 1);
}

void Shard::hide_from_evictors(Queue queue) {
  // Only a little younger. If every shard is hidden, the policy must still see a queue that is old.
  const Stamp oldest = log.oldest_stamp(queue);
  tenants()[queue.tenant()].queues[number_].lanes[queue].oldest =
      oldest + age_of(oldest, pool().stamp()) / 4;
  log.note_change_at_head(queue);
}

void Shard::summarise(TenantId id, QueueSet changed_heads) {
  Tenant& tenant = tenants()[id];
  QueueSummary& summary = tenant.queues[number_];
  summary.in_use = log.queues_of(id);
  for (const Queue kind : log.queues_of(id)) {
    const Queue queue = kind.of(id);
    summary.lanes[queue].pages = static_cast<std::uint32_t>(log.pages(queue));
    if (changed_heads.has(queue) && log.pages(queue) != 0)
      summary.lanes[queue].oldest = log.oldest_stamp(queue);
  }
  const auto [items, bytes] = log.holding(id);
  const auto held = static_cast<std::int64_t>(bytes + items * kIndexBytesPerItem);
  const std::int64_t growth = held - std::exchange(summary.held_bytes, held);
  if (growth != 0) tenant.held_bytes += growth;
  if (growth > 0 && tenants().are_several()) tenant.written_bytes += growth;
}

void Shard::settle() {
  if (index.is_oversized() && !index.is_rebuilding()) {
    index.begin_rebuild(Rebuild::kShrink);
    slots_worth_outgrowing_ = 0;
    if (policy.ghosts.pages() > 1) policy.ghosts.fit(index.size());
  }

  ShardSummary& summary = shared_.summaries[number_];
  if (const bool has_work = index.is_rebuilding() || wants_page();
      has_work != summary.has_table_work) {
    summary.has_table_work = has_work;
    if (has_work) {
      shared_.has_table_work = true;
      shared_.wakeup.signal();
    }
  }

  if (shared_.recoder != nullptr) shared_.recoder->note_change(number_, log);

  const auto [fewer_dead, more_dead] = std::minmax({log.dead_bytes(), summary.dead_bytes.get()});
  if (more_dead - fewer_dead >= kDeadBytesPerSummary) log.note_change(kOtherKeys);
  if (const bool has = log.flushed_pages() != 0; has != summary.has_flushed_pages)
    summary.has_flushed_pages = has;
  if (!log.has_changes()) return;
  summary.dead_bytes = log.dead_bytes();
  log.take_changes([this](TenantId tenant, QueueSet heads) { summarise(tenant, heads); });
}

}  // namespace cuckood::store
