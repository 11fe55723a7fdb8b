#include <algorithm>
#include <queue>
#include <ranges>

#include "store/store.hpp"

namespace cuckood::store {

void Store::for_each_item(Rank rank, Now now, const Scan::Visit& visit) const {
  const PagePool& pool = shared_.pool;
  const auto is_younger = [&pool, stamp = pool.stamp()](PageId one, PageId other) {
    return stamp - pool[one].opened_at < stamp - pool[other].opened_at;
  };
  const auto has_rank = [rank, &rule = shared_.policy.rule()](Queue queue, unsigned reads) {
    return rank_of(rule, queue, reads) == rank;
  };
  std::priority_queue<PageId, std::vector<PageId>, decltype(is_younger)> heads{is_younger};
  for (const Queue queue : kQueues) {
    const auto reads = std::views::iota(0U, Standing::kMostReads + 1);
    if (std::ranges::none_of(reads, std::bind_front(has_rank, queue))) continue;
    for (const auto& shard : shards_) {
      if (const PageId head = shard->log.oldest_page(queue); head != kNoPage) heads.push(head);
    }
  }
  while (!heads.empty()) {
    const PageId id = heads.top();
    const Page& page = pool[id];
    heads.pop();
    if (page.next != kNoPage) heads.push(page.next);
    const ItemLog& log = shards_[page.shard]->log;
    log.for_each_item(id, page.begin, [&](ItemRef ref) {
      const ItemView item{log, ref};
      if (has_rank(page.queue, item.recent_reads()) && !item.expiry().has_passed(now)) visit(item);
      return true;
    });
  }
}

}  // namespace cuckood::store
