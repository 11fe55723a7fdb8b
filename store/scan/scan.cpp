#include "store/scan/scan.hpp"

#include <mutex>

#include "store/reclaim/reclaim_lock.hpp"

namespace cuckood::store {

bool Scan::advance(const Shard& shard, Cursor& cursor) {
  const PagePool& pool = shard.pool();
  const auto is_still_there = [&](PageId id, Stamp opened_at) {
    return id != kNoPage && shard.log.holds(id) && pool[id].opened_at == opened_at;
  };
  const auto anchor_at = [&](PageId id) {
    cursor.anchor = id;
    cursor.anchor_opened_at = id == kNoPage ? 0 : pool[id].opened_at.get();
  };
  PageId page = shard.log.oldest_page(cursor.queue);
  if (is_still_there(cursor.page, cursor.opened_at)) {
    if (cursor.offset < pool[cursor.page].end) return true;
    if (cursor.page != page) anchor_at(pool[cursor.page].previous);
    page = pool[cursor.page].next;
  } else if (cursor.page != kNoPage) {
    // Our page has been freed, so go on from the first that is as young. It may have been repacked.
    if (is_still_there(cursor.anchor, cursor.anchor_opened_at)) page = cursor.anchor;
    for (; page != kNoPage && pool[page].written_at < cursor.written_at; page = pool[page].next) {
      anchor_at(page);
      ++pages_passed_;
    }
  }
  if (page == kNoPage) return false;
  ++pages_passed_;
  if (pool[page].written_at != cursor.written_at) ++pages_entered_;
  cursor.page = page;
  cursor.opened_at = pool[page].opened_at;
  cursor.written_at = pool[page].written_at;
  cursor.offset = 0;
  return true;
}

Scan::Cursor* Scan::oldest_unseen(const Shard& shard) {
  if (!pages_at_first_) {
    pages_at_first_ = shard.log.pages() + kUsualQueues;
    cas_at_first_ = shard.last_cas();
  }
  Cursor* oldest = nullptr;
  cursors_.resize(shard.log.queues().size());
  for (std::size_t number = 0; const Queue queue : shard.log.queues()) {
    Cursor& cursor = cursors_[number++];
    if (cursor.queue != queue) cursor = {queue};  // It is new, or there has been a flush.
    if (!tenants_[queue.tenant()] || !advance(shard, cursor)) continue;
    if (oldest == nullptr || cursor.written_at < oldest->written_at) oldest = &cursor;
  }
  return oldest;
}

void Scan::leave_shard() {
  ++shard_;
  cursors_.clear();
  pages_at_first_.reset();
  pages_entered_ = 0;
}

void Scan::change_step(const Change& change) {
  const ReclaimLock lock{*shards_[shard_]};
  for (std::size_t bytes = 0; bytes < kPageBytes / 2 || has_gone_round(2);) {
    Cursor* cursor = oldest_unseen(lock.shard);
    if (cursor == nullptr) return leave_shard();
    const PageId id = cursor->page;
    const Page& page = lock.shard.pool()[id];
    const std::size_t from = std::exchange(cursor->offset, page.end);
    bytes += page.end - from;
    // Now, since finding the way on from a page that has been freed is slow.
    static_cast<void>(advance(lock.shard, *cursor));
    change(lock.shard, id, std::max<std::size_t>(from, page.begin));
  }
}

void Scan::step(std::size_t max_items, Now now, const Visit& visit) {
  constexpr std::size_t kMostRounds = 64;
  Shard& shard = *shards_[shard_];
  const std::scoped_lock lock{shard.mutex};

  // Enough rounds to catch up with every queue's last page, and to find that there is no more.
  std::size_t visited = 0;
  for (std::size_t round = 0;
       round <= kQueues.size() + shard.log.queues().size() && visited < max_items; ++round) {
    Cursor* cursor = oldest_unseen(shard);
    if (cursor == nullptr) return leave_shard();
    if (has_gone_round(kMostRounds)) {
      was_outrun_ = true;
      shard_ = shards_.size();
      return;
    }
    const std::size_t from =
        std::max<std::size_t>(cursor->offset, shard.pool()[cursor->page].begin);
    cursor->offset = shard.log.for_each_item(cursor->page, from, [&](ItemRef ref) {
      const ItemView item{shard.log, ref};
      // A higher CAS than the shard's own was chosen by a client, and says nothing.
      const bool is_new = item.cas() > cas_at_first_ && item.cas() <= shard.last_cas();
      if (item.expiry().has_passed(now) || (is_new && has_gone_round(2))) return true;
      visit(item);
      return ++visited < max_items;
    });
  }
}

}  // namespace cuckood::store
