#include "store/reclaim/bypass.hpp"

#include <algorithm>

#include "store/reclaim/page_reclaim.hpp"
#include "store/reclaim/page_sample.hpp"

namespace cuckood::store {
namespace {

constexpr std::ptrdiff_t kFairStepsPerPage = 3;
constexpr std::size_t kPagesLookedAt = 32;
constexpr std::size_t kItemsLookedAt = 7;

bool is_worth_evicting(Shard& shard, PageId id, const Plan& plan, Stamp pages_due) {
  const Page& page = shard.pool()[id];
  // Large values would go many at once.
  if (!shard.log.holds(id) || page.queue != plan.queue || page.chain_pages != 0) return false;
  // Items further back have not had the time that they are owed. Stamps count the pages of all
  // shards and queues, so this errs on their side.
  if (page.written_at > shard.log.oldest_stamp(page.queue) + pages_due) return false;

  std::size_t seen = 0;
  std::size_t staying = 0;
  shard.log.for_each_item(id, page.begin, [&](ItemRef ref) {
    staying += plan.judge(shard.resident(0, ref).place()) ? 1 : 0;
    return ++seen < kItemsLookedAt;
  });
  return 2 * staying < seen;
}

}  // namespace

void Bypass::note_step(Queue queue, std::ptrdiff_t pages_freed) {
  const std::ptrdiff_t before = fruitless_steps_[queue.tenant()][queue];
  const std::ptrdiff_t after = std::clamp(before + 1 - kFairStepsPerPage * pages_freed,
                                          std::ptrdiff_t{0}, 2 * kLongRunSteps);
  if (after != before) fruitless_steps_[queue.tenant()][queue] = static_cast<std::int16_t>(after);
}

std::optional<std::ptrdiff_t> Bypass::evict(const Plan& plan, Stamp pages_due,
                                            IfTierIsBehind choice, Now now) const {
  struct Victim {
    Stamp written_at;
    Shard* shard;
    PageId page;
  };
  std::optional<Victim> oldest;
  sample_pages(pool_, kPagesLookedAt, now, [&](PageId id) {
    const std::uint16_t number = pool_[id].shard;
    if (number == Page::kNoShard) return;
    Shard& shard = *shards_[number];
    const std::scoped_lock lock{shard.mutex};
    if (!is_worth_evicting(shard, id, plan, pages_due)) return;
    if (!oldest || pool_[id].written_at < oldest->written_at)
      oldest = {pool_[id].written_at, &shard, id};
  });
  if (!oldest) return std::nullopt;

  const ReclaimLock lock{*oldest->shard};
  if (is_worth_evicting(lock.shard, oldest->page, plan, pages_due))
    evict_out_of_turn(lock.shard, oldest->page, plan, choice, now);
  return lock.pages_freed();
}

}  // namespace cuckood::store
