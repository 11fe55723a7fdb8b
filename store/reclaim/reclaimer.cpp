#include "store/reclaim/reclaimer.hpp"

#include <algorithm>

#include "store/reclaim/page_reclaim.hpp"
#include "store/reclaim/page_sample.hpp"

namespace cuckood::store {
namespace {

// If a tenth of the pages are expired or largely dead, 32 of them nearly always include one.
constexpr std::size_t kWriterSampleSize = 32;
constexpr std::size_t kBackgroundSampleSize = 256;
constexpr std::ptrdiff_t kFlushedPagesPerStep = 16;

// A writer's bounds, for each page that it makes up for.
constexpr std::size_t kStepsWithinLimit = 4;
constexpr std::size_t kStepsWithinOverdraft = 16;
constexpr std::size_t kStepsPerBar = 4;  // After those.
constexpr std::size_t kMaxSteps = 96;

// Compaction copies the live part of a page to gain the dead part. Below these it costs too much.
constexpr std::size_t kCheapToCompact = kPageBytes / 2;
constexpr std::size_t kWorthCompacting = kPageBytes / 32;

std::size_t gain_from_compacting(const Page& page) {
  return page.is_being_evicted ? 0 : page.dead_bytes.get();
}

}  // namespace

template <class Work>
std::ptrdiff_t Reclaimer::on_page(PageId page, Work work) {
  const std::uint16_t number = shared_.pool[page].shard;
  if (number == Page::kNoShard) return 0;
  const ReclaimLock lock{*shards_[number]};
  if (lock.shard.log.holds(page)) work(lock.shard);
  return lock.pages_freed();
}

std::ptrdiff_t Reclaimer::release_flushed_pages(std::size_t number) {
  const ReclaimLock lock{*shards_[number]};
  while (lock.shard.log.flushed_pages() != 0 && lock.pages_freed() < kFlushedPagesPerStep) {
    lock.shard.log.release_flushed_page();
  }
  return lock.pages_freed();
}

std::ptrdiff_t Reclaimer::compact_page(PageId page, Now now) {
  return on_page(page, [&](Shard& shard) { compact(shard, page, now); });
}

std::ptrdiff_t Reclaimer::cushion_pages() const {
  const std::size_t limit = shared_.pool.limit_pages();
  // It covers the time that the background thread takes to start, so a large cache needs less.
  const std::size_t wanted = std::min(limit / 100, 10 + limit / 200);
  return static_cast<std::ptrdiff_t>(std::clamp<std::size_t>(wanted, 8, 1024));
}

Reclaimer::Sample Reclaimer::sample(std::size_t size, Now now) const {
  const PagePool& pool = shared_.pool;
  Sample found;
  sample_pages(pool, size, now, [&](PageId id) {
    if (pool[id].sweep_at <= now.tick) found.due = id;
    if (const std::size_t dead = gain_from_compacting(pool[id]); dead > found.dead_bytes) {
      found.deadest = id;
      found.dead_bytes = dead;
    }
  });
  return found;
}

std::optional<Reclaimer::Outcome> Reclaimer::step(Effort effort, Now now) {
  const PagePool& pool = shared_.pool;
  const Waste waste = estimate_totals(shared_.summaries, pool);
  if (waste.flushed_shard) return Outcome{release_flushed_pages(*waste.flushed_shard)};

  const Sample pages = sample(effort.sample_size, now);
  if (effort.sweeps && pages.due != kNoPage) {
    return Outcome{on_page(pages.due, [&](Shard& shard) {
      sweep(shard, pages.due, now);
      // The pages not yet swept are probably like this one, whatever the summaries say.
      if (shard.log.holds(pages.due) && gain_from_compacting(pool[pages.due]) > kPageBytes / 8) {
        compact(shard, pages.due, now);
      }
    })};
  }

  const bool spares_live_items =
      !shared_.config.evicts || waste.dead_bytes > pool.limit_pages() * kPageBytes / 16;
  if (pages.dead_bytes >= (spares_live_items ? kWorthCompacting : kCheapToCompact)) {
    return Outcome{compact_page(pages.deadest, now)};
  }

  return shared_.config.evicts ? evict(effort, now) : std::nullopt;
}

std::optional<Reclaimer::Outcome> Reclaimer::evict(Effort effort, Now now) {
  const IfTierIsBehind choice = effort.if_tier_is_behind;
  const bool is_tier_behind = shared_.tier != nullptr && shared_.tier->is_behind();
  const TenantId id = shared_.tenants.next_to_evict_from(
      is_tier_behind || (shared_.tier != nullptr && choice == IfTierIsBehind::kDrop));
  Tenant& tenant = shared_.tenants[id];
  const QueueTotals all = estimate_totals(tenant.queues, shared_.pool);
  if (all.queues.size() == 0) return std::nullopt;
  if (is_tier_behind) {
    if (choice == IfTierIsBehind::kKeep) return Outcome{.awaits_tier = true};
    if (MayWaitForTier::count == 0) ++overruns_;
  }
  // The policy must be up to date even if the background thread is not.
  for (std::size_t batches = 0; batches < kStepsWithinLimit && tenant.policy.catch_up(now);)
    ++batches;
  Plan plan = tenant.policy.plan_eviction(all.queues);
  plan.queue = plan.queue.of(id);
  if (effort.may_bypass && bypass_.is_needed(plan.queue)) {
    const auto due = static_cast<Stamp>(plan.size_due(all.queues));
    if (const auto freed = bypass_.evict(plan, due, choice, now)) return Outcome{*freed, true};
  }
  plan.haste = effort.haste;
  ReclaimLock lock{*shards_[all.oldest_shard[plan.queue]]};
  evict_oldest(lock, plan, choice, now);
  bypass_.note_step(plan.queue, lock.pages_freed());
  return Outcome{lock.pages_freed(), true};
}

void Reclaimer::make_up_for(std::size_t pages, Now now) {
  // The policy's clock would stop if the writes that it samples were dropped.
  for (const auto& tenant : shared_.tenants.all()) {
    for (std::size_t batches = 0; batches < kStepsWithinLimit; ++batches) {
      if (!tenant->policy.sampler().is_half_full() || !tenant->policy.catch_up(now)) break;
    }
  }
  const PagePool& pool = shared_.pool;
  const std::ptrdiff_t cushion = cushion_pages();
  if (!is_needed()) return;
  if (shared_.config.evicts) shared_.wakeup.signal();

  // One page more than was taken, so that writers alone can win the cushion back.
  auto owed = static_cast<std::ptrdiff_t>(pages) + 1;
  std::size_t late_evictions = 0;
  const std::uint64_t overruns_before = overruns_;
  for (std::size_t steps = 0; steps < kMaxSteps * pages;) {
    const std::ptrdiff_t spare = pool.spare_pages();
    if (owed <= 0 || spare >= cushion / 2) return;
    if (spare > 0 && steps >= kStepsWithinLimit * pages) return;
    // A long run of items that all deserve to stay frees nothing. We borrow to get past it, and
    // only when that is not enough does something that was read have to go.
    const bool is_late = steps >= kStepsWithinOverdraft * pages;
    if (is_late && spare > -PagePool::kOverdraftPages) return;
    const auto haste = static_cast<unsigned>(late_evictions / (kStepsPerBar * pages));
    // If writers outrun the disk, it never catches up.
    const bool may_wait = MayWaitForTier::count != 0 && overruns_ == overruns_before;
    const bool must_drop = !may_wait && spare <= -PagePool::kOverdraftPages * 3 / 4;
    // The first step is always at the head, so that a run there ends with no other thread's help.
    const auto outcome =
        step({.sweeps = !is_late,
              .haste = haste,
              .sample_size = kWriterSampleSize,
              .may_bypass = steps != 0 && haste == 0,
              .if_tier_is_behind = must_drop ? IfTierIsBehind::kDrop : IfTierIsBehind::kKeep},
             now);
    if (!outcome || (outcome->awaits_tier && !may_wait)) return;
    if (outcome->awaits_tier) {
      shared_.tier->catch_up(now);
      continue;
    }
    ++steps;
    owed -= outcome->pages_freed;
    late_evictions += is_late && outcome->evicted ? 1 : 0;
  }
}

void Reclaimer::give_back(std::size_t pages, IfTierIsBehind choice, Now now) {
  PagePool& pool = shared_.pool;
  for (std::size_t fruitless = 0; pages != 0 && pool.is_holding_too_much();) {
    if (pool.return_free_page_to_system()) {
      --pages;
      fruitless = 0;
      continue;
    }
    if (shared_.tier != nullptr && shared_.tier->shed_memory(now)) continue;
    const auto outcome = step({.haste = static_cast<unsigned>(fruitless / kStepsPerBar),
                               .sample_size = kWriterSampleSize,
                               .if_tier_is_behind = choice},
                              now);
    if (!outcome || outcome->awaits_tier || ++fruitless == kMaxSteps) return;
  }
}

std::uint32_t Reclaimer::next_victims_idle_seconds(Now now) const {
  const TenantId id = shared_.tenants.next_to_evict_from();
  const QueueTotals all = add_up(shared_.tenants[id].queues, shared_.pool.stamp());
  if (all.queues.size() == 0) return 0;
  const Plan plan = shared_.tenants[id].policy.plan(all.queues);
  Shard& shard = *shards_[all.oldest_shard[plan.queue]];
  const std::scoped_lock lock{shard.mutex};
  std::uint32_t idle_seconds = 0;
  const PageId page = shard.log.oldest_page(plan.queue.of(id));
  if (page == kNoPage) return 0;
  shard.log.for_each_item(page, shared_.pool[page].begin, [&](ItemRef ref) {
    idle_seconds = std::max(idle_seconds, now.seconds_since(shard.log[ref].accessed_at));
    return plan.judge(shard.resident(0, ref).place()).has_value();
  });
  return idle_seconds;
}

bool Reclaimer::restore_cushion(Now now) {
  if (shared_.pool.spare_pages() >= cushion_pages()) return false;
  const std::size_t sample_size = shared_.config.evicts ? kWriterSampleSize : kBackgroundSampleSize;
  const auto outcome = step({.sample_size = sample_size}, now);
  return outcome && !outcome->awaits_tier;
}

bool Reclaimer::release_flushed() {
  const auto shard = add_up(shared_.summaries).flushed_shard;
  if (shard) release_flushed_pages(*shard);
  return shard.has_value();
}

bool Reclaimer::sweep_expired(Now now) {
  if (!shared_.sweeps.has_work(now.tick)) return false;
  if (const PageId page = shared_.sweeps.find_due(now.tick); page != kNoPage)
    on_page(page, [&](Shard& shard) { sweep(shard, page, now); });
  return true;
}

bool Reclaimer::compact_sparse_page(Now now) {
  // With memory to spare, this only keeps the process from growing for nothing.
  const std::size_t dead_pages =
      estimate_totals(shared_.summaries, shared_.pool).dead_bytes / kPageBytes;
  if (dead_pages <= shared_.pool.used_pages() / 3) return false;
  const Sample pages = sample(kBackgroundSampleSize, now);
  if (pages.dead_bytes < kPageBytes / 3) return false;
  compact_page(pages.deadest, now);
  return true;
}

// Memory goes back at once if the limit has been lowered. Otherwise it goes only when most of it
// has long lain free, since what comes back later comes in small pages, which are slower.
bool Reclaimer::return_unneeded_memory(Now now) {
  constexpr Tick kIdleTicks = 30 * kTicksPerSecond;
  constexpr std::size_t kKeptPages = (16 << 20) / kPageBytes;
  constexpr std::size_t kOvershootPages = PagePool::kOverdraftPages + 32;
  PagePool& pool = shared_.pool;
  const std::size_t resident = pool.resident_pages();
  if (resident <= 2 * pool.used_pages() + kKeptPages || pool.preallocates())
    memory_last_needed_ = now.tick;
  const bool unneeded = resident > pool.limit_pages() + kOvershootPages ||
                        now.tick - memory_last_needed_ > kIdleTicks;
  if (unneeded) return pool.return_free_page_to_system();
  return pool.preallocate_returned_page() || pool.resume_huge_pages();
}

}  // namespace cuckood::store
