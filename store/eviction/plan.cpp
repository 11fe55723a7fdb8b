#include "store/eviction/plan.hpp"

namespace cuckood::store {

double Plan::size_due(const QueueShapes& queues) const {
  const double size = queues.shapes[queue].size;
  // A main queue goes round until something is freed.
  if (queue.stage() == Stage::kMain) return size / Placement::kMostReads;
  return std::max(size - new_share * queues.size(), 0.0);
}

PerQueue<Rank> plain_ranks(Rank of_new_items) {
  PerQueue<Rank> ranks;
  for (const Queue queue : kQueues)
    ranks[queue] = queue.stage() == Stage::kMain ? Rank::kProven : of_new_items;
  return ranks;
}

Plan FixedRule::plan(const QueueShapes& queues) const {
  const auto age = [&](std::optional<Queue> queue) { return queues.shapes[*queue].age; };
  std::optional<Queue> oldest_new;
  std::optional<Queue> oldest_main;
  double new_size = 0;
  for (const Queue queue : kQueues) {
    if (queues.shapes[queue].size == 0) continue;
    const bool is_new = queue.stage() != Stage::kMain;
    std::optional<Queue>& oldest = is_new ? oldest_new : oldest_main;
    if (!oldest || age(queue) > age(oldest)) oldest = queue;
    if (is_new) new_size += queues.shapes[queue].size;
  }
  const bool is_new_due = oldest_new && new_size >= new_share * queues.size();
  const bool is_mains_turn =
      oldest_main && (!is_new_due || (!shields_main && age(oldest_main) > age(oldest_new)));
  return {.queue = is_mains_turn ? *oldest_main : oldest_new.value_or(Queue{}),
          .new_share = new_share};
}

}  // namespace cuckood::store
