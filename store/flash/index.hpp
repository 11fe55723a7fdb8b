#pragma once

#include <vector>

#include "store/base/random.hpp"
#include "store/flash/entry.hpp"
#include "store/memory/page_pool.hpp"

namespace cuckood::store {

// Maps a range of fingerprints to entries, one for each at most. Not thread-safe.
//
// Each page is a cuckoo table for a part of the range. A full one splits in two, and two sparse
// ones merge, so memory follows the number of entries a page at a time. At the limit, a full one
// passes some of its part to a neighbour with a narrower one.
class FlashIndex {
 public:
  struct Totals {
    std::uint64_t entries = 0;
    std::uint64_t bytes = 0;
    std::uint64_t in_ram = 0;
    std::uint64_t evicted = 0;
    std::uint64_t evicted_bytes = 0;
  };

  FlashIndex(PagePool& pool, Fingerprint first, Fingerprint end)
      : pool_{pool}, first_{first}, end_{end}, dice_{first} {}

  // It may be dead. Valid until the next change.
  [[nodiscard]] FlashEntry* find(Fingerprint fingerprint) const;
  // Replaces any with its fingerprint. If there is no room, the oldest of it and those in its
  // buckets goes.
  void insert(const FlashEntry& entry, const FlashWindow& window, std::size_t most_pages);
  // Adds many at once, in the order of their fingerprints, and lays all the pages out afresh. That
  // takes milliseconds, but loses none that the pages can hold. If there are more, the oldest go.
  void insert_all(std::span<FlashEntry> entries, const FlashWindow& window, std::size_t most_pages);
  // For an entry of a handover. If they come in order, `all_to_come` is how many do in all.
  void insert_moved(const FlashEntry& entry, const FlashWindow& window, std::size_t most_pages,
                    std::size_t all_to_come);
  // Gives up the page of the lowest fingerprints, and returns its live entries.
  [[nodiscard]] std::vector<FlashEntry> take_first_page(const FlashWindow& window);
  // A full page has 3% of its slots free, so that a restart can fit the same entries in whatever
  // way it cuts them up. While this is set, insert() uses that reserve rather than lose an entry.
  bool uses_reserve = false;
  void erase(FlashEntry& entry);
  // The same, but a live item that goes with it is counted.
  void evict(FlashEntry& entry, const FlashWindow& window) {
    evict(part_of(entry.fingerprint), entry, window);
  }
  void set_in_ram(FlashEntry& entry, bool is_in_ram);
  void clear();

  // Removes the dead entries of one page, and merges it with the next if both are sparse or if
  // there are too many. Returns false once it has been through all the pages.
  bool sweep_step(const FlashWindow& window, std::size_t most_pages);

  // Gives up a page with all its entries, which is a hundred times as quick as keeping the newest.
  void drop_a_page(const FlashWindow& window);

  // Removes the dead entries of the page that has `from`, and calls visit(const FlashEntry&) with
  // the rest. Returns where its part ends.
  template <class Visit>
  Fingerprint for_each_near(Fingerprint from, const FlashWindow& window, Visit visit) {
    if (parts_.empty()) return end_;
    const std::size_t part = part_of(from);
    remove_dead(part, window);
    for (const FlashEntry& entry : entries_of(part)) {
      if (entry.is_used()) visit(entry);
    }
    return end_of(part);
  }

  [[nodiscard]] std::size_t pages() const { return parts_.size(); }
  [[nodiscard]] Totals& totals() { return totals_; }

 private:
  struct Part {
    Fingerprint first;
    PageId page;
    std::uint32_t size;
  };

  [[nodiscard]] std::size_t part_of(Fingerprint fingerprint) const;
  [[nodiscard]] Fingerprint end_of(std::size_t part) const {
    return part + 1 < parts_.size() ? parts_[part + 1].first : end_;
  }
  [[nodiscard]] Fingerprint width_of(std::size_t part) const {
    return end_of(part) - parts_[part].first;
  }
  [[nodiscard]] std::span<FlashEntry> entries_of(std::size_t part) const;

  void add_part(std::size_t at, Fingerprint first);
  // These three return false, and change nothing, if they cannot.
  [[nodiscard]] bool place(std::size_t part, const FlashEntry& entry, const FlashWindow& window,
                           bool may_use_reserve = false);
  [[nodiscard]] bool split(std::size_t part);
  [[nodiscard]] bool even_out(std::size_t part, const FlashWindow& window);

  void split_at(std::size_t part, Fingerprint middle);
  // The pages for so many entries, and how many of them should go in one.
  [[nodiscard]] static std::size_t pages_to_hold(std::size_t entries, std::size_t most_pages);
  [[nodiscard]] static std::size_t share_of_page(std::size_t mean, std::uint64_t dice);
  void lay_out(std::span<const FlashEntry> entries, const FlashWindow& window, std::size_t pages);
  void put_at(std::size_t part, FlashEntry& slot, const FlashEntry& entry,
              const FlashWindow& window);
  void replace_oldest(std::size_t part, const FlashEntry& entry, const FlashWindow& window);
  void move_entries(std::size_t from, std::size_t to, Fingerprint first, Fingerprint end,
                    const FlashWindow& window);
  void merge_with_next(std::size_t part, const FlashWindow& window);
  void remove_dead(std::size_t part, const FlashWindow& window);
  void count(std::size_t part, const FlashEntry& entry, int sign);
  void count_eviction(const FlashEntry& entry, const FlashWindow& window);
  void evict(std::size_t part, FlashEntry& entry, const FlashWindow& window);

  PagePool& pool_;
  const Fingerprint first_;
  const Fingerprint end_;
  Random dice_;
  std::vector<Part> parts_;  // In order.
  std::size_t next_to_sweep_ = 0;
  Totals totals_;
};

}  // namespace cuckood::store
