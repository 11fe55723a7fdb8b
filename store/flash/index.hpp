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
  void erase(FlashEntry& entry);
  void set_in_ram(FlashEntry& entry, bool is_in_ram);
  void clear();

  // Removes the dead entries of one page, and merges it with the next if both are sparse or if
  // there are too many. Returns false once it has been through all the pages.
  bool sweep_step(const FlashWindow& window, std::size_t most_pages);

  // Calls visit(const FlashEntry&) for the page that has `from`. Returns where its part ends.
  template <class Visit>
  Fingerprint for_each_near(Fingerprint from, Visit visit) const {
    if (parts_.empty()) return end_;
    const std::size_t part = part_of(from);
    for (const FlashEntry& entry : entries_of(part)) {
      if (entry.is_used()) visit(entry);
    }
    return end_of(part);
  }

  // Calls visit(const FlashEntry&) with all of them, a few from each page in turn. An index that is
  // given them in this order grows evenly, and does not spend all its pages on the first part.
  template <class Visit>
  void for_each_interleaved(Visit visit) const {
    constexpr std::size_t kTurns = 61;  // A prime, so that turns do not follow the buckets.
    for (std::size_t turn = 0; turn < kTurns; ++turn) {
      for (std::size_t part = 0; part < parts_.size(); ++part) {
        const std::span<const FlashEntry> entries = entries_of(part);
        for (std::size_t slot = turn; slot < entries.size(); slot += kTurns) {
          if (entries[slot].is_used()) visit(entries[slot]);
        }
      }
    }
  }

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
  [[nodiscard]] bool place(std::size_t part, const FlashEntry& entry, const FlashWindow& window);
  [[nodiscard]] bool split(std::size_t part);
  [[nodiscard]] bool even_out(std::size_t part, const FlashWindow& window);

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
