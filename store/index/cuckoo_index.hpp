#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "store/base/prefetch.hpp"
#include "store/base/random.hpp"
#include "store/index/table.hpp"

namespace cuckood::store {

enum class Rebuild : std::uint8_t { kGrow, kShrink, kReseed };

// Maps one shard's hashes to items. A lookup examines two buckets; while a rebuild runs, up to two
// more in the old table and the two of the stash.
//
// A rebuild has two phases, both in small steps that the caller drives. First the new table is
// given its pages, while insertions whose search fails go to the stash. Then it takes the
// insertions, and the old table's entries migrate to it.
//
// Guarded by the shard's lock, except where noted.
class CuckooIndex {
 public:
  static constexpr std::size_t kStashBuckets = 2;
  static constexpr std::size_t kBucketsPerStep = 8;

  // What migration needs to know of items.
  class Items {
   public:
    virtual void prefetch(ItemRef item) const = 0;
    [[nodiscard]] virtual Hash hash(ItemRef item) const = 0;
    // The item has been taken out of the index, because it shares its whole hash with more items
    // than two buckets and the stash can hold.
    virtual void lost(ItemRef item) = 0;

   protected:
    ~Items() = default;
  };

  struct Events {
    std::uint64_t grows = 0;
    std::uint64_t shrinks = 0;
    std::uint64_t reseeds = 0;
    std::uint64_t kicks = 0;
    std::uint64_t longest_path = 0;
  };

  CuckooIndex(PagePool& pool, std::size_t max_kicks, std::uint64_t seed);

  // Calls visit(Bucket&) for each bucket that may hold the hash, until it returns true.
  template <class Visit>
  void for_each_home(Hash hash, Visit visit) {
    if (slots() == 0) return;
    if (visit_homes(current(), hash, visit)) return;
    if (phase_ == Phase::kMigrating && visit_homes(other(), hash, visit)) return;
    if (stashed_ == 0) return;
    for (Bucket& bucket : stash_) {
      if (visit(bucket)) return;
    }
  }

  // The slot for this hash whose item `accept(ItemRef)` accepts.
  template <class Accept>
  [[nodiscard]] Slot find(Hash hash, Accept accept) {
    Slot found;
    for_each_home(hash, [&](Bucket& bucket) {
      found = find_in(bucket, tag_of(hash), accept);
      return static_cast<bool>(found);
    });
    return found;
  }

  // The same, but sooner if the hint is right. A lookup is a chain of loads that each wait for the
  // last. With a hint, most of them only confirm a branch, so the processor need not wait for them.
  template <class Accept>
  [[nodiscard]] Slot find(Hash hash, SlotHint hint, Accept accept) {
    if (slots() == 0) return {};
    const Table::Homes both = homes(hash);
    // One branch, since which of the two it is would be a coin toss.
    const int matches = int{hint.bucket == &current().buckets[both[0]]} +
                        int{hint.bucket == &current().buckets[both[1]]};
    if (matches != 0 && hint.bucket->tags[hint.index] == tag_of(hash) &&
        accept(hint.bucket->item(hint.index))) {
      return {const_cast<Bucket*>(hint.bucket), hint.index};
    }
    return find(hash, accept);
  }

  // A hint, which needs no lock: the hash's buckets in one of the tables. They are always safe to
  // read, though their pages may since have been put to other use.
  using LikelyBuckets = std::array<const Bucket*, 2>;
  [[nodiscard]] LikelyBuckets likely_buckets(Hash hash) const {
    for (const Table& table : tables_) {
      const std::size_t size = table.buckets.size();
      if (size == 0) continue;
      const Table::Homes both = table.homes(hash, size);
      return {&table.buckets[both[0]], &table.buckets[both[1]]};
    }
    return {stash_.data(), stash_.data()};
  }

  // A hint, which needs no lock, that an insertion is coming.
  void prefetch_counts() const { prefetch_for_writing(&size_); }

  // Whether an insertion can succeed with no further rebuild step.
  [[nodiscard]] bool is_ready() const {
    return slots() != 0 && (phase_ == Phase::kIdle || !stash_is_full());
  }
  // Returns no slot, and changes nothing, if the search exceeds max-kicks.
  [[nodiscard]] Slot insert(Hash hash, ItemRef item);
  // For an item that insert() refused. The next rebuild empties the stash.
  [[nodiscard]] Slot stash(Hash hash, ItemRef item);
  void erase(Slot slot);
  // Forgets everything and frees the tables, in constant time.
  void clear();

  // The rebuild that a failed insertion calls for, if any would help.
  [[nodiscard]] std::optional<Rebuild> remedy() const;
  [[nodiscard]] bool is_oversized() const {
    return size_ * 4 < slots() && current().buckets.pages() > expected_pages_;
  }
  // It grows in fewer and larger steps, to a size that holds that many. Until it is told another
  // number, it does not shrink below that.
  void expect(std::size_t entries);
  // Does nothing if one is under way.
  void begin_rebuild(Rebuild kind);
  [[nodiscard]] bool is_rebuilding() const { return phase_ != Phase::kIdle; }
  [[nodiscard]] bool wants_page() const { return phase_ == Phase::kGathering; }
  [[nodiscard]] bool outgrows_a_table() const {
    return wants_page() && kind_ == Rebuild::kGrow && slots() != 0;
  }
  void add_page(PageId zeroed);
  // Gives up a rebuild that still wants pages.
  void abandon_rebuild(Items& items);
  [[nodiscard]] bool is_migrating() const { return phase_ == Phase::kMigrating; }
  // Moves the entries of kBucketsPerStep buckets.
  void migrate_step(Items& items);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t slots() const { return current().slots(); }
  [[nodiscard]] std::size_t pages() const {
    return tables_[0].buckets.pages() + tables_[1].buckets.pages();
  }
  [[nodiscard]] Table::Homes homes(Hash hash) const { return current().homes(hash); }
  [[nodiscard]] Events& events() { return events_; }

 private:
  enum class Phase : std::uint8_t { kIdle, kGathering, kMigrating };

  [[nodiscard]] Table& current() { return tables_[current_]; }
  [[nodiscard]] const Table& current() const { return tables_[current_]; }
  [[nodiscard]] Table& other() { return tables_[current_ ^ 1]; }
  [[nodiscard]] bool stash_is_full() const { return stashed_ == kStashBuckets * Bucket::kSlots; }

  template <class Visit>
  static bool visit_homes(Table& table, Hash hash, Visit& visit) {
    const Table::Homes both = table.homes(hash);
    return visit(table.buckets[both[0]]) || visit(table.buckets[both[1]]);
  }

  [[nodiscard]] bool is_sparse() const;
  [[nodiscard]] std::size_t grown_pages() const;
  Slot place(Hash hash, ItemRef item, std::size_t max_kicks);
  void rehome(std::span<Bucket> buckets, Items& items);
  void end_rebuild(Items& items);

  // Lookups read these lines, so nothing that an insertion writes belongs here.
  alignas(kCacheLineBytes) std::array<Table, 2> tables_;
  std::uint8_t current_ = 0;
  std::uint8_t stashed_ = 0;
  Phase phase_ = Phase::kIdle;
  Rebuild kind_ = Rebuild::kGrow;
  bool reseeding_is_futile_ = false;
  const std::size_t max_kicks_;
  PagePool& pool_;
  Random seeds_;

  alignas(kCacheLineBytes) std::size_t size_ = 0;
  Events events_;
  std::size_t migrated_buckets_ = 0;
  std::size_t expected_pages_ = 1;
  std::array<Bucket, kStashBuckets> stash_{};
};

}  // namespace cuckood::store
