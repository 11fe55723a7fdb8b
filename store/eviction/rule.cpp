#include "store/eviction/rule.hpp"

#include <algorithm>

namespace cuckood::store {
namespace {

using enum Queue;

constexpr double kMostSheltered = 0.25;

// The queues as parts of the whole.
class Shares {
 public:
  Shares(const QueueShapes& queues, const History& history) : queues_{queues}, history_{history} {}

  [[nodiscard]] double of(Queue queue) const { return queues_.shapes[queue].size / total_; }
  [[nodiscard]] double turnovers(Queue queue) const {
    return history_.turnovers_in(queues_.shapes[queue].age, queues_.now);
  }
  // An empty queue is never the older, unless both are.
  [[nodiscard]] Queue older(Queue one, Queue other) const {
    if (of(one) == 0 || of(other) == 0) return of(one) == 0 ? other : one;
    return queues_.shapes[other].age > queues_.shapes[one].age ? other : one;
  }

 private:
  const QueueShapes& queues_;
  const History& history_;
  const double total_ = queues_.size();
};

// The less room that small items take, the longer they may have it.
bool has_shelter_run_out(const Rule& rule, const Shares& shares) {
  constexpr double kFreeShare = 0.03;
  constexpr double kShortestStay = 2;
  const double share = shares.of(kShelter);
  if (share <= kFreeShare) return false;
  if (share > kMostSheltered) return true;
  // A rule that is short of room for new items has none to spare for longer stays.
  const double stay =
      rule.new_share > kPatientShare ? kShortestStay : kShortestStay * kMostSheltered / share;
  return shares.turnovers(kShelter) >= std::min(stay, History::kLongestAge);
}

// The queue of new items whose head has had all the time that it is owed, if there is one.
std::optional<Queue> new_queue_due(const Rule& rule, const Shares& shares, bool is_flooded) {
  const double trial = shares.of(kTrial);
  const double waiting = shares.of(kWaiting);
  if (rule.bets) {
    // LRU would have kept it no longer.
    if (waiting != 0 && shares.turnovers(kWaiting) >= 1) return kWaiting;
    if (trial != 0 && trial >= rule.new_share * (1 - waiting)) return kTrial;
  }
  // In a flood the small items are likely part of it, so their room is not taken from main.
  const double owed =
      std::max(rule.blind_share, rule.new_share) - (is_flooded ? 0.8 * shares.of(kShelter) : 0);
  // New items cannot have more than the shelter leaves, give or take an open page.
  const double patience = std::clamp(owed, 0.01, 0.99 - shares.of(kShelter));
  if (trial + waiting >= patience) return shares.older(kTrial, kWaiting);
  return std::nullopt;
}

Queue queue_to_evict(const Rule& rule, const Shares& shares, bool is_flooded) {
  if (has_shelter_run_out(rule, shares)) return kShelter;
  const std::optional<Queue> due = new_queue_due(rule, shares, is_flooded);
  if (!due) return shares.of(kMain) != 0 ? kMain : shares.older(kTrial, kWaiting);
  return rule.shields_main ? *due : shares.older(*due, kMain);
}

}  // namespace

Placement place_rewritten(const Rule& rule, Queue queue, unsigned reads) {
  reads = reads_after_rewrite(rule, reads);
  if (queue == kMain) return {kMain, reads, true};
  return {rule.queue_for_blind_writes(), reads};
}

Rank rank_of(const Rule& rule, Queue queue, unsigned reads) {
  if (reads > 1) return Rank::kReadOften;
  if (queue == kShelter) return Rank::kSheltered;
  if (queue == kMain || reads == 1) return Rank::kProven;
  return rule.bets && queue == kTrial ? Rank::kBetAgainst : Rank::kNew;
}

double size_due(const Rule& rule, const QueueShapes& queues, Queue queue) {
  const double size = queues.shapes[queue].size;
  // These have no share of their own, and go round until something is freed.
  if (queue == kMain || queue == kShelter) return size / 3;
  const double owed =
      queue == kTrial && rule.bets ? rule.new_share : std::max(rule.blind_share, rule.new_share);
  return std::max(size - owed * queues.size(), 0.0);
}

Plan::Plan(const Rule& rule, const History& history, const QueueShapes& queues)
    : queue_for_rewritten_{rule.queue_for_blind_writes()},
      small_bytes_{rule.shelters_small_items ? history.small_bytes() : 0} {
  const Shares shares{queues, history};
  queue_ = queue_to_evict(rule, shares, history.is_flooded());
  leaves_ghosts_ = rule.keeps_ghosts() && queue_ != kMain;
  const bool is_new = queue_ == kTrial || queue_ == kWaiting;
  reads_to_stay_ = is_new && rule.needs_two_reads && !history.is_flooded() ? 2 : 1;
  // In a full shelter, further rounds would only be further copies.
  tiny_bytes_ = shares.of(kShelter) < kMostSheltered * 0.8 ? small_bytes_ / 3 : 0;
}

}  // namespace cuckood::store
