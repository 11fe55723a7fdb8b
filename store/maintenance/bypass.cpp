#include "store/maintenance/bypass.hpp"

#include <algorithm>
#include <array>

#include "store/maintenance/page_reclaim.hpp"
#include "store/maintenance/page_sample.hpp"

namespace cuckood::store {
namespace {

constexpr std::ptrdiff_t kFairStepsPerPage = 3;
constexpr std::size_t kPagesLookedAt = 32;
constexpr std::size_t kItemsLookedAt = 7;

// Of the age of the queue's head. Younger items have not had the time that they are owed.
constexpr double kOldAge = 2.0 / 3;

// How much an item is wanted. The least is the best to evict.
struct Claim {
  bool is_last_resort = false;
  Tick accessed_at = 0;
  Stamp written_at = 0;
  unsigned bar = 0;  // How far the bar must be raised for it to go.

  auto operator<=>(const Claim&) const = default;
};

unsigned bar_that_evicts(Plan plan, Standing item) {
  unsigned bar = 0;
  for (plan.raise_bar(bar); plan.judge(item);) plan.raise_bar(++bar);
  return bar;
}

// That of the middle one among the page's first few items.
std::optional<Claim> typical_claim(Shard& shard, PageId id, const Plan& plan, Stamp head_age) {
  const Page& page = shard.pool()[id];
  // Large values would go many at once.
  if (!shard.log.holds(id) || page.queue != plan.queue() || page.chain_pages != 0)
    return std::nullopt;
  // The summaries leave out a shard while it is being evicted from.
  const Stamp now = shard.pool().stamp();
  head_age = std::max(head_age, age_of(shard.log.oldest_stamp(page.queue), now));
  const bool is_old =
      static_cast<double>(age_of(page.written_at, now)) >= static_cast<double>(head_age) * kOldAge;

  std::array<Claim, kItemsLookedAt> claims;
  std::size_t count = 0;
  shard.log.for_each_item(id, page.begin, [&](ItemRef ref) {
    Item& item = shard.log[ref];
    const unsigned bar = bar_that_evicts(plan, standing_of(shard.resident(0, item)));
    claims[count++] = {bar != 0 || !is_old, item.accessed_at, page.written_at, bar};
    return count < claims.size();
  });
  if (count == 0) return std::nullopt;
  std::nth_element(claims.begin(), claims.begin() + count / 2, claims.begin() + count);
  return claims[count / 2];
}

}  // namespace

void Bypass::note_step(Queue queue, std::ptrdiff_t pages_freed) {
  const std::ptrdiff_t before = fruitless_steps_[queue];
  const std::ptrdiff_t after = std::clamp(before + 1 - kFairStepsPerPage * pages_freed,
                                          std::ptrdiff_t{0}, 2 * kLongRunSteps);
  if (after != before) fruitless_steps_[queue] = after;
}

std::optional<std::ptrdiff_t> Bypass::evict(const Plan& plan, Stamp head_age, bool is_urgent,
                                            Now now) const {
  struct Victim {
    Claim claim;
    Shard* shard;
    PageId page;
  };
  std::optional<Victim> victim;
  sample_pages(pool_, kPagesLookedAt, now, [&](PageId id) {
    const std::uint16_t number = pool_[id].shard;
    if (number == Page::kNoShard) return;
    Shard& shard = *shards_[number];
    const std::scoped_lock lock{shard.mutex};
    const auto claim = typical_claim(shard, id, plan, head_age);
    if (claim && (!victim || *claim < victim->claim)) victim = {*claim, &shard, id};
  });
  if (!victim || (victim->claim.is_last_resort && !is_urgent)) return std::nullopt;

  const ReclaimLock lock{*victim->shard};
  if (typical_claim(lock.shard, victim->page, plan, head_age) == victim->claim) {
    evict_out_of_turn(lock.shard, victim->page, plan, victim->claim.bar, victim->claim.accessed_at,
                      now);
  }
  return lock.pages_freed();
}

}  // namespace cuckood::store
