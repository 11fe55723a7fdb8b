#include "store/scan.hpp"

#include "store/maintenance/page_reclaim.hpp"

#include <mutex>

namespace cuckood::store {

bool Scan::advance(const Shard& shard, Queue queue) {
  const PagePool& pool = shard.pool();
  Cursor& cursor = cursors_[queue];
  PageId page = shard.log.oldest_page(queue);
  if (cursor.page != kNoPage) {
    if (shard.log.holds(cursor.page) && pool[cursor.page].opened_at == cursor.opened_at) {
      if (cursor.offset < pool[cursor.page].end) return true;
      page = pool[cursor.page].next;
    } else {
      // Our page has been freed, so go on from the first that is as young. It may have been
      // repacked.
      while (page != kNoPage && pool[page].written_at < cursor.written_at) page = pool[page].next;
    }
  }
  if (page == kNoPage) return false;
  if (pool[page].written_at != cursor.written_at) --*pages_left_;
  cursor = {page, pool[page].opened_at, pool[page].written_at};
  return true;
}

Scan::Cursor* Scan::oldest_unseen(const Shard& shard) {
  if (!pages_left_) pages_left_ = 2 * (shard.log.pages() + kQueues.size());
  Cursor* oldest = nullptr;
  for (const Queue queue : kQueues) {
    Cursor& cursor = cursors_[queue];
    if (!advance(shard, queue)) continue;
    if (oldest == nullptr || cursor.written_at < oldest->written_at) oldest = &cursor;
  }
  return oldest;
}

void Scan::leave_shard() {
  ++shard_;
  cursors_ = {};
  pages_left_.reset();
}

void Scan::erase_step(std::span<const std::string> prefixes) {
  const ReclaimLock lock{*shards_[shard_]};
  for (std::size_t bytes = 0; bytes < kPageBytes / 2 || *pages_left_ < 0;) {
    Cursor* cursor = oldest_unseen(lock.shard);
    if (cursor == nullptr) return leave_shard();
    const PageId id = cursor->page;
    const Page& page = lock.shard.pool()[id];
    const std::size_t from = std::exchange(cursor->offset, page.end);
    bytes += page.end - from;
    // Now, since finding the way on from a page that has been freed is slow.
    static_cast<void>(advance(lock.shard, page.queue));
    erase_by_prefix(lock.shard, id, std::max<std::size_t>(from, page.begin), prefixes);
  }
}

void Scan::step(std::size_t max_items, Now now, const Visit& visit) {
  Shard& shard = *shards_[shard_];
  const std::scoped_lock lock{shard.mutex};

  // Enough rounds to catch up with every queue's last page, and to find that there is no more.
  std::size_t visited = 0;
  for (std::size_t round = 0; round <= kQueues.size() && visited < max_items; ++round) {
    Cursor* cursor = oldest_unseen(shard);
    if (cursor == nullptr || *pages_left_ < 0) return leave_shard();
    const std::size_t from =
        std::max<std::size_t>(cursor->offset, shard.pool()[cursor->page].begin);
    cursor->offset = shard.log.for_each_item(cursor->page, from, [&](ItemRef ref) {
      const ItemView item{shard.log, ref};
      if (item.expiry().has_passed(now)) return true;
      visit(item);
      return ++visited < max_items;
    });
  }
}

}  // namespace cuckood::store
