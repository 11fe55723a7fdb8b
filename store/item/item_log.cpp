#include "store/item/item_log.hpp"

#include <algorithm>
#include <memory>

namespace cuckood::store {

std::size_t ItemLog::room(Queue queue) const {
  const PageId open = lanes_[queue].open;
  return open == kNoPage ? 0 : kPageBytes - pool_[open].end;
}

std::size_t ItemLog::pages_needed(Queue queue, const Item& header) const {
  if (header.tail_offset() > room(queue)) return pages_for(header.size());
  return header.size() > room(queue) ? 1 : 0;
}

PageId ItemLog::open_page(Queue queue) {
  Lane& into = lanes_[queue];
  const PageId id = pool_.take();
  Page& page = pool_[id];
  page.shard = shard_;
  page.generation = generation_;
  page.queue = queue;
  page.written_at = page.opened_at;
  page.begin = page.end = 0;
  page.spilled_item = kNoItem;
  page.has_chains = false;
  page.is_being_evicted = false;
  into.pages.push_back(pool_.records(), id);
  into.open = id;
  ++pages_taken_;
  return id;
}

ItemRef ItemLog::allocate(Queue queue, const Item& header) {
  if (header.tail_offset() > room(queue)) open_page(queue);
  const PageId id = lanes_[queue].open;
  Page& page = pool_[id];
  page.written_at = pool_.stamp();
  if (id == oldest_page(queue)) ++other_changes_;
  const ItemRef ref = ItemRef{id} * kPageBytes + page.end;
  const std::size_t spilled = spilled_bytes(ref, header.size());
  page.end = static_cast<std::uint16_t>(page.end + header.size() - spilled);
  if (spilled != 0) {
    page.spill = open_page(queue);
    Page& next = pool_[page.spill];
    next.begin = next.end = static_cast<std::uint16_t>(spilled);
    next.spilled_item = ref;
  }
  live_bytes_ += header.size();
  return ref;
}

void ItemLog::write_tail(ItemRef ref, std::size_t position, std::string_view bytes) {
  const std::size_t offset = offset_of(ref) + (*this)[ref].tail_offset() + position;
  const std::size_t fits = std::min(bytes.size(), kPageBytes - std::min(offset, kPageBytes));
  if (fits != 0) std::memcpy(pool_.bytes(page_of(ref)) + offset, bytes.data(), fits);
  if (fits == bytes.size()) return;
  char* spill = pool_.bytes(pool_[page_of(ref)].spill);
  std::memcpy(spill + (offset + fits - kPageBytes), bytes.data() + fits, bytes.size() - fits);
}

void ItemLog::count_chain(ItemRef ref) {
  if (!(*this)[ref].has_chain) return;
  Page& page = pool_[page_of(ref)];
  ++other_changes_;
  page.has_chains = true;
  pool_[(*this)[ref].chain()].written_at = page.written_at;
  lanes_[page.queue].chain_pages += chain_pages((*this)[ref]);
}

ItemRef ItemLog::append(Queue queue, const Item& header, std::uint32_t flags, PageId chain,
                        std::string_view key, std::string_view tail, Now now) {
  const ItemRef ref = write(queue, header, flags, chain, key, tail, now);
  const PageId open = lanes_[queue].open;
  likely_place_ = ItemRef{open} * kPageBytes + pool_[open].end;
  return ref;
}

ItemRef ItemLog::write(Queue queue, const Item& header, std::uint32_t flags, PageId chain,
                       std::string_view key, std::string_view tail, Now now) {
  const ItemRef ref = allocate(queue, header);
  std::construct_at(&(*this)[ref], header)->write_fields(flags, chain, key);
  write_tail(ref, 0, tail);
  count_chain(ref);
  schedule_sweep(ref, now);
  return ref;
}

void ItemLog::overwrite(ItemRef ref, const Item& header, std::uint32_t flags, std::string_view tail,
                        Now now) {
  (*this)[ref] = header;
  (*this)[ref].write_fields(flags, kNoPage, "");
  write_tail(ref, 0, tail);
  schedule_sweep(ref, now);
}

ItemRef ItemLog::move(ItemRef ref, Queue queue, Now now) {
  const Item& item = (*this)[ref];
  const Tail pieces = tail(ref);
  const ItemRef copy =
      write(queue, item, item.flags(), item.chain(), item.key(), pieces.first, now);
  write_tail(copy, pieces.first.size(), pieces.second);
  retire(ref);
  return copy;
}

Chain ItemLog::take_chain(const Item& item) {
  if (!item.has_chain) return {};
  // While a reply is being sent from it, letting go frees nothing.
  if (pool_[item.chain()].chain_holders == 1) pages_given_up_ += chain_pages(item);
  ++other_changes_;
  return Chain::take_from_item(pool_, item.chain());
}

void ItemLog::kill(ItemRef ref) {
  const Chain let_go_on_return = take_chain((*this)[ref]);
  retire(ref);
}

void ItemLog::retire(ItemRef ref) {
  Item& item = (*this)[ref];
  const Page& page = pool_[page_of(ref)];
  const std::size_t size = item.size();
  const std::size_t spilled = spilled_bytes(ref, size);
  item.dead = true;
  live_bytes_ -= size;
  // Even subtracting 0 would take the lane's cache line from the other workers.
  if (item.has_chain) lanes_[page.queue].chain_pages -= chain_pages(item);
  if (spilled != 0) {
    pool_[page.spill].spilled_item = kNoItem;
    add_dead_bytes(page.spill, spilled);
  }
  add_dead_bytes(page_of(ref), size - spilled);
}

void ItemLog::add_dead_bytes(PageId id, std::size_t bytes) {
  Page& page = pool_[id];
  page.dead_bytes += static_cast<std::uint16_t>(bytes);
  dead_bytes_ += bytes;
  if (page.dead_bytes != page.end) return;
  close(id);
  lanes_[page.queue].pages.remove(pool_.records(), id);
  dead_bytes_ -= page.end;
  give_up(id);
}

void ItemLog::give_up(PageId id) {
  Page& page = pool_[id];
  page.shard = Page::kNoShard;
  page.dead_bytes = 0;
  page.sweep_at = kNeverTick;
  pool_.release(id);
  ++pages_given_up_;
}

void ItemLog::close(PageId page) {
  Lane& owner = lanes_[pool_[page].queue];
  if (owner.open == page) owner.open = kNoPage;
}

void ItemLog::schedule_sweep(ItemRef ref, Now now) {
  const Tick due = (*this)[ref].expiry.due_tick(now);
  if (due != kNeverTick && due < pool_[page_of(ref)].sweep_at) reschedule_sweep(page_of(ref), due);
}

void ItemLog::reschedule_sweep(PageId page, Tick due) {
  pool_[page].sweep_at = due;
  bring_forward(next_sweep_, due);
}

Stamp ItemLog::oldest_stamp(Queue queue) const {
  const PageId id = oldest_page(queue);
  const Page* last_taken = &pool_[id];
  // A page of large values' headers fills slowly, and is evicted a value at a time.
  if (last_taken->has_chains) {
    for_each_item(id, last_taken->begin, [&](ItemRef ref) {
      if ((*this)[ref].has_chain) last_taken = &pool_[(*this)[ref].chain()];
      return !(*this)[ref].has_chain;
    });
  }
  return last_taken->written_at;
}

void ItemLog::flush() {
  ++generation_;
  for (Lane& each : lanes_) flushed_.append(pool_.records(), std::exchange(each, {}).pages);
  live_bytes_ = dead_bytes_ = 0;
}

void ItemLog::release_flushed_page() {
  const PageId id = flushed_.pop_front(pool_.records());
  if (pool_[id].has_chains) {
    for_each_item(id, pool_[id].begin, [this](ItemRef ref) {
      take_chain((*this)[ref]);
      return true;
    });
  }
  give_up(id);
}

}  // namespace cuckood::store
