#include "store/scan.hpp"

#include <mutex>

namespace cuckood::store {

void Scan::enter(const Shard& shard, PageId page) {
  page_ = page;
  page_stamp_ = shard.pool()[page].opened_at;
  offset_ = 0;
}

void Scan::next_queue() {
  if (queue_ == Queue::kMain) ++shard_;
  queue_ = queue_ == Queue::kSmall ? Queue::kMain : Queue::kSmall;
  page_ = kNoPage;
}

PageId Scan::resume(const Shard& shard) {
  const PagePool& pool = shard.pool();
  PageId page = shard.log.oldest_page(queue_);
  if (page_ == kNoPage) {
    pages_left_ = 2 * (shard.log.pages(Queue::kSmall) + shard.log.pages(Queue::kMain));
  } else if (shard.log.holds(page_) && pool[page_].opened_at == page_stamp_) {
    return page_;
  } else {
    // Our page has been freed, so go on from the first that is younger.
    const Stamp now = pool.stamp();
    while (page != kNoPage && now - pool[page].opened_at > now - page_stamp_)
      page = pool[page].next;
  }
  if (page != kNoPage) enter(shard, page);
  return page;
}

void Scan::step(std::size_t max_items, Now now, const Visit& visit) {
  Shard& shard = *shards_[shard_];
  const std::scoped_lock lock{shard.mutex};
  if (resume(shard) == kNoPage) return next_queue();

  const Page& page = shard.pool()[page_];
  std::size_t visited = 0;
  offset_ =
      shard.log.for_each_item(page_, std::max<std::size_t>(offset_, page.begin), [&](ItemRef ref) {
        const Item& item = shard.log[ref];
        if (Expiry{item.expiry}.has_passed(now)) return true;
        visit(item, shard.log.value_size(item));
        return ++visited < max_items;
      });
  if (offset_ < page.end) return;
  if (page.next == kNoPage || --pages_left_ == 0) return next_queue();
  enter(shard, page.next);
}

}  // namespace cuckood::store
