#include "store/snapshot/ranked_items.hpp"

#include <algorithm>
#include <queue>
#include <ranges>

namespace cuckood::store::snapshot {
namespace {

// Calls visit(ItemLog&, PageId), oldest first, with each page that could hold items of the rank and
// is there at the start. A visit that empties its page may append to the page's queue.
template <class Visit>
void for_each_page(const SharedState& shared, const Shards& shards, const OfRank& wanted,
                   Visit visit) {
  const PagePool& pool = shared.pool;
  const Stamp start = pool.stamp();
  using Head = std::pair<Stamp, PageId>;
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  const auto add_head = [&](PageId page) {
    if (page != kNoPage && pool[page].opened_at <= start)
      heads.emplace(pool[page].written_at, page);
  };
  for (const auto& shard : shards) {
    for (const Queue queue : shard->log.queues()) {
      const auto has_rank = [&](unsigned reads) { return wanted.includes(queue, reads); };
      if (std::ranges::none_of(std::views::iota(0U, Placement::kMostReads + 1U), has_rank))
        continue;
      shard->log.close_last_page(queue);
      add_head(shard->log.oldest_page(queue));
    }
  }
  while (!heads.empty()) {
    const PageId id = heads.top().second;
    const Stamp opened_at = pool[id].opened_at;
    heads.pop();
    ItemLog& log = shards[pool[id].shard]->log;
    const Queue queue = pool[id].queue;
    visit(log, id);
    const bool is_still_there = log.holds(id) && pool[id].opened_at == opened_at;
    add_head(is_still_there ? pool[id].next : log.oldest_page(queue));
  }
}

bool is_live_and(const OfRank& wanted, const ItemLog& log, ItemRef ref, Now now) {
  const Item& item = log[ref];
  return wanted.includes(log.queue_of(ref), item.frequency) &&
         !Expiry{item.expiry}.has_passed(now) &&
         !is_placeholder(item.claimed, item.stale, log.value_size(item));
}

}  // namespace

void for_each_item(Engine& engine, const OfRank& wanted, Now now, const Visit& visit) {
  const SharedState& shared = engine.shared();
  for_each_page(shared, engine.shards(), wanted, [&](const ItemLog& log, PageId page) {
    log.for_each_item(page, shared.pool[page].begin, [&](ItemRef ref) {
      if (is_live_and(wanted, log, ref, now)) visit({log, ref});
      return true;
    });
  });
}

// Ranks are mixed within pages, so the items that are left are moved together.
void take_each_item(Engine& engine, const OfRank& wanted, Now now, const Visit& visit) {
  SharedState& shared = engine.shared();
  for (const auto& shard : engine.shards()) {
    shard->index.clear();
    shard->policy.flush();
    while (shard->log.flushed_pages() != 0) shard->log.release_flushed_page();
  }
  std::vector<ItemRef> refs;
  for_each_page(shared, engine.shards(), wanted, [&](ItemLog& log, PageId page) {
    refs.clear();
    log.for_each_item(page, shared.pool[page].begin,
                      [&](ItemRef ref) { return refs.push_back(ref), true; });
    for (const ItemRef ref : refs) {
      if (is_live_and(wanted, log, ref, now)) {
        visit({log, ref});
        log.kill(ref);
      } else {
        static_cast<void>(log.move(ref, log.queue_of(ref), now));
      }
      // A few stay, for the moves.
      while (shared.pool.resident_pages() > shared.pool.used_pages() + 4)
        shared.pool.return_free_page_to_system();
    }
  });
}

}  // namespace cuckood::store::snapshot
