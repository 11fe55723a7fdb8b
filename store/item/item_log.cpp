#include "store/item/item_log.hpp"

#include <algorithm>
#include <memory>

namespace cuckood::store {

void CompressedTotals::add(const CompressedTotals& more) {
  items += more.items;
  plain_bytes += more.plain_bytes;
  stored_bytes += more.stored_bytes;
  items_by_dictionary.resize(kDictionaryIds);
  for (std::size_t id = 0; const std::size_t count : more.items_by_dictionary)
    items_by_dictionary[id++] += count;
}

std::size_t ItemLog::room(PageId open) const {
  return open == kNoPage ? 0 : kPageBytes - pool_[open].end;
}

std::size_t ItemLog::pages_needed(Queue queue, const Item& header) const {
  const std::size_t left = room(lane(queue).open);
  if (header.tail_offset() > left) return pages_for(header.size());
  return header.size() > left ? 1 : 0;
}

PageId ItemLog::open_page(Place place) {
  Lane& into = lane(place.queue);
  const PageId id = pool_.take();
  Page& page = pool_[id];
  page.shard = shard_;
  page.generation = generation_ & INT32_MAX;
  page.queue = place.queue;
  page.begin = page.end = 0;
  page.spilled_item = kNoItem;
  page.chain_pages = 0;
  page.is_worth_recoding = false;
  page.is_being_evicted = false;
  if (place.before == kNoPage) {
    page.written_at = page.opened_at;
    if (QueueSet& known = parts_[place.queue.tenant()].queues; !known.has(place.queue)) {
      known.add(place.queue);
      queues_.push_back(place.queue);
    }
    into.pages.push_back(pool_.records(), id);
    if (into.next_to_recode == kNoPage) into.next_to_recode = id;
  } else {
    page.written_at = pool_[place.before].written_at;
    into.pages.insert_before(pool_.records(), place.before, id);
  }
  ++pages_taken_;
  ++pages_;
  note_change_in(id);
  has_pages_to_recode_.reset();
  return open_page_at(place) = id;
}

ItemRef ItemLog::allocate(Place place, const Item& header) {
  if (header.tail_offset() > room(open_page_at(place))) open_page(place);
  const PageId id = open_page_at(place);
  Page& page = pool_[id];
  if (place.before == kNoPage) {
    page.written_at = pool_.stamp();
    if (header.is_small_and_plain()) page.is_worth_recoding = true;
  } else {
    page.written_at = pool_[place.before].written_at;
  }
  if (id == oldest_page(place.queue)) note_change_at_head(place.queue);
  const ItemRef ref = ItemRef{id} * kPageBytes + page.end;
  const std::size_t spilled = spilled_bytes(ref, header.size());
  page.end = static_cast<std::uint16_t>(page.end + header.size() - spilled);
  if (spilled != 0) {
    page.spill = open_page(place);
    Page& next = pool_[page.spill];
    next.begin = next.end = static_cast<std::uint16_t>(spilled);
    next.spilled_item = ref;
  }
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

void ItemLog::note_change_in(PageId id) {
  const Queue queue = pool_[id].queue;
  id == oldest_page(queue) ? note_change_at_head(queue) : note_change(queue.tenant());
}

void ItemLog::count_live(TenantId tenant, const Item& item, std::ptrdiff_t sign) {
  constexpr std::size_t kBytesPerChange = 4096;
  const std::size_t bytes = item.size() + chain_pages(item) * kPageBytes;
  const auto add_to = [&](Holding& holding) {
    holding.items += sign;
    holding.bytes += sign * bytes;
  };
  add_to(live_);
  if (tenant == kOtherKeys) return;
  Part& part = parts_[tenant];
  add_to(claimed_);
  add_to(part.live);
  const auto [less, more] = std::minmax(part.live.bytes, part.bytes_when_taken);
  if (more - less >= kBytesPerChange) note_change(tenant);
}

void ItemLog::count_chain(PageId id, const Item& item, std::ptrdiff_t sign) {
  Page& page = pool_[id];
  const std::size_t pages = sign * chain_pages(item);
  page.chain_pages += static_cast<std::uint32_t>(pages);
  lane(page.queue).chain_pages += pages;
  pages_ += pages;
  note_change_in(id);
}

void ItemLog::count_compressed(const Item& item, std::ptrdiff_t sign) {
  compressed_.items += sign;
  compressed_.plain_bytes += sign * value_size(item);
  const std::size_t saved = plain_bytes(item) - item.tail_offset() - stored_size(item);
  compressed_.stored_bytes += sign * (value_size(item) - saved);
  compressed_.items_by_dictionary.resize(kDictionaryIds);
  compressed_.items_by_dictionary[item.encoding().dictionary()] += sign;
}

ItemRef ItemLog::append(Queue queue, const Item& header, const Item::Fields& fields,
                        std::string_view key, std::string_view tail, Now now) {
  const ItemRef ref = write({queue}, header, fields, key, tail, now);
  const PageId open = lane(queue).open;
  likely_place_ = ItemRef{open} * kPageBytes + pool_[open].end;
  return ref;
}

ItemRef ItemLog::write(Place place, const Item& header, const Item::Fields& fields,
                       std::string_view key, std::string_view tail, Now now) {
  const ItemRef ref = allocate(place, header);
  std::construct_at(&(*this)[ref], header)->write_fields(fields, key);
  write_tail(ref, 0, tail);
  count_live(place.queue.tenant(), (*this)[ref], 1);
  if (header.has_chain) {
    count_chain(page_of(ref), (*this)[ref], 1);
    pool_[fields.chain].written_at = pool_[page_of(ref)].written_at;
  }
  if (header.is_compressed) count_compressed((*this)[ref], 1);
  schedule_sweep(ref, now);
  return ref;
}

void ItemLog::overwrite(ItemRef ref, const Item& header, std::uint32_t flags, std::string_view tail,
                        Now now) {
  (*this)[ref] = header;
  (*this)[ref].write_fields({flags}, "");
  write_tail(ref, 0, tail);
  schedule_sweep(ref, now);
}

ItemRef ItemLog::move(ItemRef ref, Place place, Now now) {
  const Item& item = (*this)[ref];
  const Tail pieces = tail(ref);
  const ItemRef copy = write(place, item, item.fields(), item.key(), pieces.first, now);
  write_tail(copy, pieces.first.size(), pieces.second);
  if (place.before != kNoPage && pool_[page_of(ref)].is_worth_recoding)
    pool_[page_of(copy)].is_worth_recoding = true;
  retire(ref);
  return copy;
}

std::optional<PageId> ItemLog::begin_repacking(PageId page) {
  PageId& open = open_page_at(before(page));
  // A scan would miss items that jumped back over other pages.
  if (open == kNoPage || pool_[open].next == page) return std::nullopt;
  const PageId left = std::exchange(open, kNoPage);
  return left != page && room(left) > kPageBytes / 8 ? std::optional{left} : std::nullopt;
}

ItemRef ItemLog::repack_as(Encoding encoding, std::string_view stored, ItemRef ref, PageId page,
                           Now now) {
  const Item& item = (*this)[ref];
  const Item::Fields fields{.flags = item.flags(), .encoding = encoding};
  Item header = item;
  header.describe(fields, stored.size());
  const ItemRef copy = write(before(page), header, fields, item.key(), stored, now);
  retire(ref);
  return copy;
}

PageId ItemLog::next_page_to_recode(Queue queue) {
  Lane& own = lane(queue);
  const PageId page = own.next_to_recode;
  if (page == kNoPage || page == own.open) return kNoPage;
  own.next_to_recode = pool_[page].next;
  has_pages_to_recode_.reset();
  return page;
}

bool ItemLog::has_pages_to_recode() const {
  if (!has_pages_to_recode_) {
    has_pages_to_recode_ = std::ranges::any_of(queues_, [this](Queue queue) {
      const Lane& own = lane(queue);
      return own.next_to_recode != kNoPage && own.next_to_recode != own.open;
    });
  }
  return *has_pages_to_recode_;
}

void ItemLog::recode_from_the_start() {
  for (const Queue queue : queues_) lane(queue).next_to_recode = lane(queue).pages.first;
  has_pages_to_recode_.reset();
}

void ItemLog::recode_from_the_end() {
  for (const Queue queue : queues_) lane(queue).next_to_recode = lane(queue).open;
  has_pages_to_recode_.reset();
}

Chain ItemLog::take_chain(const Item& item) {
  if (!item.has_chain) return {};
  // While a reply is being sent from it, letting go frees nothing.
  if (pool_[item.chain()].chain_holders == 1) pages_given_up_ += chain_pages(item);
  return Chain::take_from_item(pool_, item.chain());
}

void ItemLog::kill(ItemRef ref) {
  const Chain let_go_on_return = take_chain((*this)[ref]);
  retire(ref);
}

void ItemLog::retire(ItemRef ref) {
  Item& item = (*this)[ref];
  Page& page = pool_[page_of(ref)];
  const std::size_t size = item.size();
  const std::size_t spilled = spilled_bytes(ref, size);
  item.dead = true;
  count_live(page.queue.tenant(), item, -1);
  if (item.is_compressed) count_compressed(item, -1);
  if (item.has_chain) count_chain(page_of(ref), item, -1);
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
  unlink(id);
  dead_bytes_ -= page.end;
  give_up(id);
}

void ItemLog::unlink(PageId id) {
  const Page& page = pool_[id];
  Lane& own = lane(page.queue);
  close(id);
  note_change_in(id);
  own.pages.remove(pool_.records(), id);
  if (own.next_to_recode == id) own.next_to_recode = page.next;
  --pages_;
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
  Lane& owner = lane(pool_[page].queue);
  if (owner.open == page) owner.open = kNoPage;
  if (owner.open_for_repacking == page) owner.open_for_repacking = kNoPage;
  has_pages_to_recode_.reset();
}

void ItemLog::schedule_sweep(ItemRef ref, Now now) {
  const Tick due = (*this)[ref].expiry.due_tick(now);
  if (due != kNeverTick && due < pool_[page_of(ref)].sweep_at) reschedule_sweep(page_of(ref), due);
}

void ItemLog::reschedule_sweep(PageId page, Tick due) { sweeps_.set(page, due); }

Stamp ItemLog::oldest_stamp(Queue queue) const {
  const PageId id = oldest_page(queue);
  const Page* last_taken = &pool_[id];
  // A page of large values' headers fills slowly, and is evicted a value at a time.
  if (last_taken->chain_pages != 0) {
    for_each_item(id, last_taken->begin, [&](ItemRef ref) {
      if ((*this)[ref].has_chain) last_taken = &pool_[(*this)[ref].chain()];
      return !(*this)[ref].has_chain;
    });
  }
  return last_taken->written_at;
}

void ItemLog::flush() {
  generation_ = (generation_ + 1) & INT32_MAX;
  for (const Queue queue : std::exchange(queues_, {})) {
    flushed_.append(pool_.records(), std::exchange(lane(queue), {}).pages);
    parts_[queue.tenant()].live = {};
    parts_[queue.tenant()].queues = {};
    note_change(queue.tenant());
  }
  live_ = claimed_ = {};
  dead_bytes_ = pages_ = 0;
  has_pages_to_recode_.reset();
  compressed_ = {};
}

void ItemLog::release_flushed_page() {
  const PageId id = flushed_.pop_front(pool_.records());
  if (pool_[id].chain_pages != 0) {
    for_each_item(id, pool_[id].begin, [this](ItemRef ref) {
      take_chain((*this)[ref]);
      return true;
    });
  }
  give_up(id);
}

}  // namespace cuckood::store
