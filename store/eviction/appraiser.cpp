#include "store/eviction/appraiser.hpp"

#include <algorithm>
#include <tuple>

namespace cuckood::store {
namespace {

// The part of the cache that new items of an unknown kind may fill, which is a little more than
// memcached keeps for them. Items in use may hold the rest.
constexpr double kPatience = 0.66;
// The part that they get however busy the older items of their size are. It leaves room for a
// working set of three fifths.
constexpr double kSureShare = kLruRule.new_share;
// The turnovers after a change in which the first of those items have not yet been seen through.
constexpr double kDoubtLasts = 0.85;
// Hits that the sample is too small to show. They decide among queues that have none.
constexpr double kUnseenHits = 0.0003;
// An item that is kept in a main queue may then be read for many rounds.
constexpr double kMainBonus = 1.6;
// One read earns a place there if the item is then worth this part of the one that it would evict.
constexpr double kWorthAfterOneRead = 1.0 / 3;
constexpr double kFew = 0.1;

// A chance of a hit that no class should lose.
constexpr double kFairChance = 0.02;
// What a band with that chance is owed, in parts of what LRU would give it. Better eviction within
// the band makes up the rest, unless its reads are too new to be understood.
constexpr double kOwed = 0.85;
constexpr double kOwedInDoubt = 1.1;
// memcached leaves each of a band's six slab classes a page, which is much of a small cache. So a
// band keeps one share of the cache in any case, and another while it is being read.
constexpr double kFreeShare = 0.03;
constexpr double kShareInUse = 0.12;

double turnovers(Epoch epochs) { return static_cast<double>(epochs) / kEpochsPerTurnover; }

}  // namespace

bool Appraiser::is_in_doubt(Queue queue) const {
  return queue.stage() != Stage::kMain &&
         turnovers(usage.now() - usage[queue].last_change()) < kDoubtLasts;
}

double Appraiser::hit_rate(Queue queue, Epoch age) const {
  const double own = usage[queue].hit_rate(age);
  if (queue.stage() != Stage::kMain) return own;
  // In a loop that is too long to fit, only items that stay in the main queue are ever hit. It
  // would lose them before they could show that.
  const Reuse& trial = usage[{Stage::kTrial, queue.band()}];
  return kMainBonus * (trial.is_loop() ? std::max(own, trial.hit_rate(age)) : own);
}

double Appraiser::worth_of_others(const Survey& all, std::size_t band) {
  std::optional<double> least;
  for (const Stage stage : {Stage::kTrial, Stage::kWaiting, Stage::kMain}) {
    const Head& head = all.heads[{stage, band}];
    if (!head.is_awaited && head.share > kFew * all.band_shares[band])
      least = std::min(head.worth, least.value_or(head.worth));
  }
  return least.value_or(0);
}

Appraiser::Survey Appraiser::survey(const QueueShapes& queues) const {
  Survey all;
  const double total = queues.size();
  double much_smaller = 0;  // The share of the bands that are two or more below.
  for (const Queue queue : kQueues) {
    const std::size_t band = queue.band();
    if (band >= 2 && queue.stage() == Stage::kTrial) much_smaller += all.band_shares[band - 2];
    if (queues.shapes[queue].size == 0) continue;
    const double share = queues.shapes[queue].size / total;
    const Epoch age = usage.age_of_head(queue, queues);
    const double stay = std::max(turnovers(age), share);
    const bool is_main = queue.stage() == Stage::kMain;
    double rate = hit_rate(queue, age) + kUnseenHits / share / (is_main ? 1 : stay * stay);

    // Items in doubt are taken to be read just in time. For that alone, they take only a third of
    // the cache from items that are much smaller.
    const double room = std::clamp(1 - kFreeShare - much_smaller, 1 - kPatience, kPatience);
    const bool is_young = stay < kPatience + kFew;
    if (share < room && is_young && is_in_doubt(queue)) rate = std::max(rate, 1 / kPatience);
    // Nothing tells a burst that will be read from the flood of writes before it.
    const bool is_awaited =
        share < kSureShare && is_young && (queue.stage() == Stage::kWaiting || is_in_doubt(queue));
    const bool is_fresh =
        !is_main && static_cast<double>(queues.shapes[queue].age) < kFreeShare * total;
    all.heads[queue] = {
        queue, share, age, is_fresh, is_awaited, rate, rate / usage.item_bytes(band)};
    all.band_shares[band] += share;
    all.main_share += is_main ? share : 0;
  }
  for (Head& head : all.heads) {
    if (head.is_awaited) head.worth = std::max(head.worth, worth_of_others(all, head.queue.band()));
  }
  return all;
}

// A miss on a large item costs its owner more, so hits per byte alone would be unfair to it.
double Appraiser::share_owed(const Head& head) const {
  const double least = head.hit_rate >= kFairChance ? kShareInUse : 0;
  if (usage[head.queue].chance_between(head.age, usage.lru_age()) < kFairChance) return least;
  const double part = is_in_doubt(head.queue) ? kOwedInDoubt : kOwed;
  return std::max(least, part * usage.band(head.queue.band()).lru_share);
}

bool Appraiser::is_flood(const Head& head) const {
  const double share_in_flow = usage.share_of_writes(head.queue) * turnovers(head.age);
  return head.queue.stage() != Stage::kMain && head.share > kFew &&
         head.share < 2 * share_in_flow && hit_rate(head.queue, head.age) < kFairChance * kFew;
}

const Appraiser::Head& Appraiser::victim(const Survey& all) const {
  std::array<bool, kBands> is_owed{};
  const Head* flood = nullptr;
  double flooded_share = 0;
  for (const Head& head : all.heads) {
    if (head.share == 0) continue;
    const std::size_t band = head.queue.band();
    is_owed[band] = is_owed[band] || all.band_shares[band] < share_owed(head);
    if (!is_flood(head)) continue;
    flooded_share += head.share;
    if (flood == nullptr || head.age > flood->age) flood = &head;
  }
  const Head& least = *std::ranges::min_element(all.heads, {}, [&](const Head& head) {
    const std::size_t band = head.queue.band();
    return std::tuple{head.share == 0, head.is_fresh, all.band_shares[band] < kFreeShare,
                      is_owed[band],   head.worth,    head.is_awaited};
  });
  // However small its items, a flood leaves an idle working set its part of the cache, and gets no
  // more time than another flood.
  const bool is_kept = least.queue.stage() == Stage::kMain && all.main_share < 1 - kPatience;
  return flooded_share > kSureShare && (is_kept || is_flood(least)) ? *flood : least;
}

Plan Appraiser::plan(const QueueShapes& queues) const {
  const Survey all = survey(queues);
  const Head& head = victim(all);
  const Queue queue = head.queue;
  // Many items are read once and never again. But where few are read at all, a read says much.
  const Head& main = all.heads[{Stage::kMain, queue.band()}];
  const double bar = std::max(main.share == 0 ? 0 : hit_rate(main.queue, main.age), kFairChance);
  const bool needs_two_reads =
      queue.stage() != Stage::kMain && usage.share_read() >= kFew &&
      usage.band(queue.band()).read_once.hit_rate(head.age / 2) < bar * kWorthAfterOneRead;
  return {queue, needs_two_reads ? 2U : 1U, Stage::kWaiting, kPatience};
}

PerQueue<Rank> Appraiser::ranks(const QueueShapes& queues) const {
  const Survey all = survey(queues);
  const Head& least = victim(all);
  PerQueue<Rank> ranks = plain_ranks(Rank::kNew);
  for (const Head& head : all.heads) {
    if (head.share == 0 || head.queue.stage() == Stage::kMain) continue;
    if (head.queue.band() < least.queue.band() && head.worth * kFew > least.worth) {
      ranks[head.queue] = Rank::kSheltered;
    } else if (head.share >= kFreeShare && turnovers(head.age) < kPatience - kFew &&
               !is_in_doubt(head.queue)) {
      ranks[head.queue] = Rank::kBetAgainst;
    }
  }
  return ranks;
}

}  // namespace cuckood::store
