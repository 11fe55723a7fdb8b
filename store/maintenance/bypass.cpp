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

// How much an item is wanted. The least is the best to evict.
struct Claim {
  unsigned bar = 0;  // How far the bar must be raised for it to go.
  Tick accessed_at = 0;
  Stamp written_at = 0;

  auto operator<=>(const Claim&) const = default;
};

unsigned bar_that_evicts(Plan plan, Standing item) {
  unsigned bar = 0;
  for (plan.raise_bar(bar); plan.judge(item);) plan.raise_bar(++bar);
  return bar;
}

// That of the middle one among the page's first few items.
std::optional<Claim> typical_claim(Shard& shard, PageId id, const Plan& plan) {
  const Page& page = shard.pool()[id];
  std::array<Claim, kItemsLookedAt> claims;
  std::size_t count = 0;
  shard.log.for_each_item(id, page.begin, [&](ItemRef ref) {
    Item& item = shard.log[ref];
    const unsigned bar = bar_that_evicts(plan, standing_of(shard.resident(0, item)));
    claims[count++] = {bar, item.accessed_at, page.written_at};
    return count < claims.size();
  });
  if (count == 0) return std::nullopt;
  std::nth_element(claims.begin(), claims.begin() + count / 2, claims.begin() + count);
  return claims[count / 2];
}

}  // namespace

void Bypass::note_step(std::ptrdiff_t pages_freed) {
  const std::ptrdiff_t before = fruitless_steps_;
  const std::ptrdiff_t after = std::clamp(before + 1 - kFairStepsPerPage * pages_freed,
                                          std::ptrdiff_t{0}, 2 * kLongRunSteps);
  if (after != before) fruitless_steps_ = after;
}

std::optional<std::ptrdiff_t> Bypass::evict(Plan plan, Stamp head_age, bool is_urgent,
                                            Now now) const {
  // Younger items have not had the time that they are owed. Large values would go many at once.
  const auto is_candidate = [&](const Shard& shard, PageId id) {
    const Page& page = pool_[id];
    return shard.log.holds(id) && page.queue == plan.queue() && page.chain_pages == 0 &&
           static_cast<double>(age_of(page.written_at, pool_.stamp())) >=
               static_cast<double>(head_age) * kPatientShare;
  };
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
    const auto claim = is_candidate(shard, id) ? typical_claim(shard, id, plan) : std::nullopt;
    if (claim && (!victim || *claim < victim->claim)) victim = {*claim, &shard, id};
  });
  if (!victim || (victim->claim.bar != 0 && !is_urgent)) return std::nullopt;

  const ReclaimLock lock{*victim->shard};
  plan.raise_bar(victim->claim.bar);
  if (is_candidate(lock.shard, victim->page))
    evict_out_of_turn(lock.shard, victim->page, plan, now);
  return lock.pages_freed();
}

}  // namespace cuckood::store
