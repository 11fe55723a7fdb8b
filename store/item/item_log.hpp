#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <utility>
#include <vector>

#include "store/base/prefetch.hpp"
#include "store/codec/dictionaries.hpp"
#include "store/item/item.hpp"
#include "store/item/sweep_schedule.hpp"
#include "store/memory/chain.hpp"
#include "store/memory/page_pool.hpp"

namespace cuckood::store {

// Of the live items that are compressed.
struct CompressedTotals {
  std::size_t items = 0;
  std::size_t plain_bytes = 0;  // Of their values.
  std::size_t stored_bytes = 0;
  std::vector<std::size_t> items_by_dictionary;  // Empty until there is one.
  std::size_t bytes_of_all_items = 0;  // Compressed or not. Only in a sum over the shards.

  void add(const CompressedTotals& more);
};

// One shard's items, appended to pages in queues. A page goes back to the pool as soon as its
// last item dies. It knows nothing of the index. Guarded by the shard's lock.
class ItemLog {
 public:
  ItemLog(PagePool& pool, const Dictionaries& dictionaries, std::uint16_t shard,
          SweepSchedule& sweeps)
      : pool_{pool}, dictionaries_{dictionaries}, sweeps_{sweeps}, shard_{shard} {}

  // One tenant's live items.
  struct Holding {
    std::size_t items = 0;
    std::size_t bytes = 0;
  };
  static constexpr std::size_t kBytesPerTenant = 1024;

  // Ids must be below that.
  void make_room_for_tenants(std::size_t ids) { parts_.resize(std::max(ids, parts_.size())); }

  [[nodiscard]] Item& operator[](ItemRef item) const {
    return *reinterpret_cast<Item*>(pool_.address(item));
  }

  [[nodiscard]] ItemRef ref_of(const Item& item) const {
    return reinterpret_cast<const char*>(&item) - pool_.address(0);
  }
  [[nodiscard]] Tail tail(ItemRef ref) const {
    const Item& item = (*this)[ref];
    const char* start = pool_.address(ref) + item.tail_offset();
    const std::size_t spilled = spilled_bytes(ref, item.size());
    if (spilled == 0) return {{start, item.tail_size}, {}};
    return {{start, item.tail_size - spilled}, {pool_.bytes(pool_[page_of(ref)].spill), spilled}};
  }

  [[nodiscard]] Chain share_chain(const Item& item) const {
    return item.has_chain ? Chain::share(pool_, item.chain()) : Chain{};
  }
  [[nodiscard]] std::size_t chain_pages(const Item& item) const {
    return item.has_chain ? pool_[item.chain()].chain_pages.get() : 0;
  }
  [[nodiscard]] std::size_t stored_size(const Item& item) const {
    return chain_pages(item) * kPageBytes + item.tail_size;
  }
  [[nodiscard]] std::size_t value_size(const Item& item) const {
    return item.is_compressed ? item.encoding().plain_size() : stored_size(item);
  }
  // All of the item, with its chain, as it would be if it were not compressed.
  [[nodiscard]] std::size_t plain_bytes(const Item& item) const {
    return item.is_compressed || item.has_chain ? plain_bytes(item, value_size(item)) : item.size();
  }
  [[nodiscard]] static std::size_t plain_bytes(Item plain, std::size_t size) {
    plain.is_compressed = false;
    plain.has_chain = size >= kPageBytes;
    return plain.tail_offset() + size;
  }
  [[nodiscard]] const Dictionaries& dictionaries() const { return dictionaries_; }
  [[nodiscard]] Queue queue_of(ItemRef item) const { return pool_[page_of(item)].queue; }
  // How many pages append() would take from the pool: at most two.
  [[nodiscard]] std::size_t pages_needed(Queue queue, const Item& header) const;

  // Hints, which need no lock, that a new item is coming. The second reads what the first fetches.
  void prefetch_counts() const { prefetch_for_writing(&live_); }
  void prefetch_room() const {
    const ItemRef place = likely_place_;
    prefetch_for_writing(&pool_[page_of(place)]);
    for (std::size_t line = 0; line < kTypicalItemLines; ++line) {
      prefetch_for_writing(pool_.address(place) + line * kCacheLineBytes);
    }
  }

  // The item takes over the hold on its chain.
  ItemRef append(Queue queue, const Item& header, const Item::Fields& fields, std::string_view key,
                 std::string_view tail, Now now);
  // Replaces an item with one of the same size and key. Neither has a chain or is compressed.
  void overwrite(ItemRef ref, const Item& header, std::uint32_t flags, std::string_view tail,
                 Now now);
  // Copies the item to the end of a queue, and kills the original.
  [[nodiscard]] ItemRef move(ItemRef ref, Queue queue, Now now) {
    return move(ref, Place{queue}, now);
  }
  void kill(ItemRef ref);
  // To be called when an item's expiry has been changed.
  void schedule_sweep(ItemRef ref, Now now);
  void reschedule_sweep(PageId page, Tick due);

  // Whether the page holds this shard's items, and has not been flushed.
  [[nodiscard]] bool holds(PageId page) const {
    return pool_[page].shard == shard_ && pool_[page].generation == generation_;
  }
  [[nodiscard]] PageId oldest_page(Queue queue) const { return lane(queue).pages.first; }
  // The last time that anything which the next eviction from a queue would take was written. The
  // queue must not be empty.
  [[nodiscard]] Stamp oldest_stamp(Queue queue) const;
  // Ends appending to the page, if it is open.
  void close(PageId page);
  void close_last_page(Queue queue) {
    if (lane(queue).open != kNoPage) close(lane(queue).open);
  }

  // A Recoder goes along each queue, behind the writers. This returns the next page that is no
  // longer being written, or kNoPage.
  [[nodiscard]] PageId next_page_to_recode(Queue queue);
  [[nodiscard]] bool is_next_to_recode(PageId page) const {
    return lane(pool_[page].queue).next_to_recode == page;
  }
  [[nodiscard]] bool has_pages_to_recode() const;
  void recode_from_the_start();
  void recode_from_the_end();

  // To repack a page is to move every item with bytes in it to pages just before it, so that the
  // items keep their age. Pages that follow each other fill the same new ones. This starts on a
  // page, and returns the last one filled if that had to be left with room in it.
  [[nodiscard]] std::optional<PageId> begin_repacking(PageId page);
  [[nodiscard]] PageId last_repacked(Queue queue) const { return lane(queue).open_for_repacking; }
  [[nodiscard]] ItemRef repack(ItemRef ref, PageId page, Now now) {
    return move(ref, before(page), now);
  }
  // For an item with no chain, whose value is to be stored in another way.
  [[nodiscard]] ItemRef repack_as(Encoding encoding, std::string_view stored, ItemRef ref,
                                  PageId page, Now now);
  [[nodiscard]] const CompressedTotals& compressed() const { return compressed_; }

  // Calls visit(ItemRef) for each live item that starts in the page at or after `from`, while it
  // returns true. Returns the offset after the last one visited. Nothing may be killed meanwhile.
  template <class Visit>
  std::size_t for_each_item(PageId page, std::size_t from, Visit visit) const {
    const ItemRef start = ItemRef{page} * kPageBytes;
    const std::size_t end = pool_[page].end;
    while (from < end) {
      const ItemRef ref = start + from;
      from += (*this)[ref].size();
      if (!(*this)[ref].dead && !visit(ref)) break;
    }
    return std::min(from, end);
  }

  // Forgets every item in constant time. release_flushed_page() then frees their memory.
  void flush();
  void release_flushed_page();

  // Those that have had a page since the last flush.
  [[nodiscard]] const std::vector<Queue>& queues() const { return queues_; }
  [[nodiscard]] QueueSet queues_of(TenantId tenant) const { return parts_[tenant].queues; }
  // Pages of a queue, with its items' chains.
  [[nodiscard]] std::size_t pages(Queue queue) const {
    return lane(queue).pages.size + lane(queue).chain_pages;
  }
  [[nodiscard]] std::size_t pages() const { return pages_; }
  [[nodiscard]] std::size_t flushed_pages() const { return flushed_.size; }
  [[nodiscard]] std::size_t live_bytes() const { return live_.bytes; }
  [[nodiscard]] Holding holding(TenantId tenant) const {
    if (tenant != kOtherKeys) return parts_[tenant].live;
    return {live_.items - claimed_.items, live_.bytes - claimed_.bytes};
  }
  [[nodiscard]] std::size_t dead_bytes() const { return dead_bytes_; }
  [[nodiscard]] std::size_t pages_taken() const { return pages_taken_; }
  [[nodiscard]] std::size_t pages_given_up() const { return pages_given_up_; }
  // Calls visit(TenantId, QueueSet) for each tenant whose pages() may have changed since the last
  // call, or whose holding() has by some kilobytes, with the queues whose oldest_stamp() may have.
  template <class Visit>
  void take_changes(Visit visit) {
    for (; !changed_.empty(); changed_.pop_back()) {
      Part& part = parts_[changed_.back()];
      part.has_changed = false;
      part.bytes_when_taken = part.live.bytes;
      visit(changed_.back(), std::exchange(part.changed_heads, {}));
    }
  }
  [[nodiscard]] bool has_changes() const { return !changed_.empty(); }
  void note_change(TenantId tenant) {
    if (!std::exchange(parts_[tenant].has_changed, true)) changed_.push_back(tenant);
  }
  void note_change_at_head(Queue queue) {
    note_change(queue.tenant());
    parts_[queue.tenant()].changed_heads.add(queue);
  }

 private:
  struct Lane {
    PageList pages;
    PageId open = kNoPage;
    PageId open_for_repacking = kNoPage;
    PageId next_to_recode = kNoPage;
    std::size_t chain_pages = 0;
  };
  // One tenant's.
  struct alignas(kCacheLineBytes) Part {
    Holding live;  // Not for kOtherKeys, so that a store without tenants writes one line less.
    std::size_t bytes_when_taken = 0;
    QueueSet queues;
    QueueSet changed_heads;
    bool has_changed = false;
    alignas(kCacheLineBytes) PerQueue<Lane> lanes;  // Written about once a page.
  };
  static_assert(sizeof(Part) <= kBytesPerTenant);
  struct Place {
    Queue queue;
    PageId before = kNoPage;  // Or else at the end.
  };

  [[nodiscard]] Lane& lane(Queue queue) { return parts_[queue.tenant()].lanes[queue]; }
  [[nodiscard]] const Lane& lane(Queue queue) const { return parts_[queue.tenant()].lanes[queue]; }
  [[nodiscard]] Place before(PageId page) const { return {pool_[page].queue, page}; }
  [[nodiscard]] PageId& open_page_at(Place place) {
    Lane& own = lane(place.queue);
    return place.before == kNoPage ? own.open : own.open_for_repacking;
  }

  [[nodiscard]] static std::size_t spilled_bytes(ItemRef ref, std::size_t size) {
    return std::max(offset_of(ref) + size, kPageBytes) - kPageBytes;
  }
  [[nodiscard]] std::size_t room(PageId open) const;

  ItemRef allocate(Place place, const Item& header);
  ItemRef write(Place place, const Item& header, const Item::Fields& fields, std::string_view key,
                std::string_view tail, Now now);
  [[nodiscard]] ItemRef move(ItemRef ref, Place place, Now now);
  PageId open_page(Place place);
  void count_compressed(const Item& item, std::ptrdiff_t sign);
  void unlink(PageId page);
  void write_tail(ItemRef ref, std::size_t position, std::string_view bytes);
  void note_change_in(PageId id);
  void count_live(TenantId tenant, const Item& item, std::ptrdiff_t sign);
  void count_chain(PageId id, const Item& item, std::ptrdiff_t sign);
  Chain take_chain(const Item& item);
  void retire(ItemRef ref);
  void add_dead_bytes(PageId page, std::size_t bytes);
  void give_up(PageId page);

  PagePool& pool_;
  const Dictionaries& dictionaries_;
  SweepSchedule& sweeps_;
  const std::uint16_t shard_;
  std::uint32_t generation_ = 0;
  std::vector<Part> parts_{1};

  alignas(kCacheLineBytes) Holding live_;
  Relaxed<ItemRef> likely_place_;  // Of the next new item.
  std::size_t dead_bytes_ = 0;
  std::size_t pages_taken_ = 0;
  std::size_t pages_given_up_ = 0;  // Counting chains.
  Holding claimed_;                 // That part of live_ which is not of kOtherKeys.
  // These change about once a page.
  alignas(kCacheLineBytes) std::vector<TenantId> changed_;
  std::vector<Queue> queues_;
  std::size_t pages_ = 0;
  mutable std::optional<bool> has_pages_to_recode_;  // Nothing if it may have changed.
  PageList flushed_;
  CompressedTotals compressed_;
};

}  // namespace cuckood::store
