#pragma once

#include <array>
#include <atomic>
#include <optional>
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
    return plain_bytes(item, value_size(item));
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
  void prefetch_counts() const { prefetch_for_writing(&live_bytes_); }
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
  [[nodiscard]] PageId oldest_page(Queue queue) const { return lanes_[queue].pages.first; }
  // The last time that anything which the next eviction from a queue would take was written. The
  // queue must not be empty.
  [[nodiscard]] Stamp oldest_stamp(Queue queue) const;
  // Ends appending to the page, if it is open.
  void close(PageId page);
  void close_last_page(Queue queue) { lanes_[queue].open = kNoPage; }

  // A Recoder goes along each queue, behind the writers. This returns the next page that is no
  // longer being written, or kNoPage.
  [[nodiscard]] PageId next_page_to_recode(Queue queue);
  [[nodiscard]] bool is_next_to_recode(PageId page) const {
    return lanes_[pool_[page].queue].next_to_recode == page;
  }
  [[nodiscard]] bool has_pages_to_recode() const;
  void recode_from_the_start();
  void recode_from_the_end();

  // To repack a page is to move every item with bytes in it to pages just before it, so that the
  // items keep their age. Pages that follow each other fill the same new ones. This starts on a
  // page, and returns the last one filled if that had to be left with room in it.
  [[nodiscard]] std::optional<PageId> begin_repacking(PageId page);
  [[nodiscard]] PageId last_repacked(Queue queue) const { return lanes_[queue].open_for_repacking; }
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
  [[nodiscard]] QueueSet queues() const { return queues_; }
  // Pages of a queue, with its items' chains.
  [[nodiscard]] std::size_t pages(Queue queue) const {
    return lanes_[queue].pages.size + lanes_[queue].chain_pages;
  }
  [[nodiscard]] std::size_t pages() const {
    std::size_t total = 0;
    for (const Queue queue : queues_) total += pages(queue);
    return total;
  }
  [[nodiscard]] std::size_t flushed_pages() const { return flushed_.size; }
  [[nodiscard]] std::size_t live_bytes() const {
    std::size_t bytes = live_bytes_;
    for (const Queue queue : queues_) bytes += lanes_[queue].chain_pages * kPageBytes;
    return bytes;
  }
  [[nodiscard]] std::size_t dead_bytes() const { return dead_bytes_; }
  [[nodiscard]] std::size_t pages_taken() const { return pages_taken_; }
  [[nodiscard]] std::size_t pages_given_up() const { return pages_given_up_; }
  // Changes whenever pages() or oldest_stamp() may have.
  [[nodiscard]] std::size_t changes() const {
    return pages_taken_ + pages_given_up_ + other_changes_;
  }

 private:
  struct Lane {
    PageList pages;
    PageId open = kNoPage;
    PageId open_for_repacking = kNoPage;
    PageId next_to_recode = kNoPage;
    std::size_t chain_pages = 0;
  };
  struct Place {
    Queue queue;
    PageId before = kNoPage;  // Or else at the end.
  };

  [[nodiscard]] Place before(PageId page) const { return {pool_[page].queue, page}; }
  [[nodiscard]] PageId& open_page_at(Place place) {
    Lane& lane = lanes_[place.queue];
    return place.before == kNoPage ? lane.open : lane.open_for_repacking;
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
  void count_chain(ItemRef ref);
  Chain take_chain(const Item& item);
  void retire(ItemRef ref);
  void add_dead_bytes(PageId page, std::size_t bytes);
  void give_up(PageId page);

  PagePool& pool_;
  const Dictionaries& dictionaries_;
  SweepSchedule& sweeps_;
  const std::uint16_t shard_;
  std::uint32_t generation_ = 0;
  QueueSet queues_;
  alignas(kCacheLineBytes) PerQueue<Lane> lanes_;  // Written about once a page.

  alignas(kCacheLineBytes) std::size_t live_bytes_ = 0;  // Not counting chains.
  Relaxed<ItemRef> likely_place_;                        // Of the next new item.
  std::size_t dead_bytes_ = 0;
  std::size_t pages_taken_ = 0;
  std::size_t pages_given_up_ = 0;  // Counting chains.
  std::size_t other_changes_ = 0;
  PageList flushed_;
  CompressedTotals compressed_;
};

}  // namespace cuckood::store
