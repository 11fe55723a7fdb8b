#pragma once

#include <array>
#include <optional>

#include "store/index/bucket.hpp"
#include "store/index/path_search.hpp"
#include "store/memory/paged_array.hpp"

namespace cuckood::store {

// One array of buckets, a power of two of them, and the seed that spreads keys over it.
class Table {
 public:
  static constexpr std::uint32_t kSlots = Bucket::kSlots;
  using Homes = std::array<std::uint32_t, 2>;

  Relaxed<std::uint64_t> seed = 1;  // Odd.
  PagedArray<Bucket> buckets;

  [[nodiscard]] std::size_t slots() const { return buckets.size() * kSlots; }

  // A key's two buckets in a table of `size`, which is passed in so that a caller without the lock
  // reads it only once. The second follows from the first and the tag, so that a kick need not
  // read the item.
  [[nodiscard]] Homes homes(Hash hash, std::size_t size) const {
    const std::uint32_t first = spread(hash, size);
    return {first, partner(first, tag_of(hash), size)};
  }
  [[nodiscard]] Homes homes(Hash hash) const { return homes(hash, buckets.size()); }

  struct Placement {
    Slot slot;              // None if the search failed.
    std::size_t kicks = 0;  // Entries moved to make room.
  };
  [[nodiscard]] Placement insert(Hash hash, ItemRef item, std::size_t max_kicks) {
    const Homes both = homes(hash);
    const std::array free{buckets[both[0]].free_slots(), buckets[both[1]].free_slots()};
    if ((free[0] | free[1]) != 0) {
      // Slots fill from the lowest, so the larger set is the emptier bucket. Keeping buckets level
      // puts off the first kick until the table is about three quarters full.
      const std::size_t emptier = free[1] > free[0] ? 1 : 0;
      return {put({both[emptier], first_slot(free[emptier])}, hash, item)};
    }
    const auto freed = free_a_slot(*this, both, max_kicks);
    if (!freed) return {};
    return {put(freed->position, hash, item), freed->kicks};
  }

  // What free_a_slot() needs.
  [[nodiscard]] std::optional<std::uint32_t> free_slot(std::uint32_t bucket) const {
    const SlotSet free = buckets[bucket].free_slots();
    return free == 0 ? std::nullopt : std::optional{first_slot(free)};
  }
  [[nodiscard]] std::array<std::uint32_t, 1> other_buckets(Position at) const {
    return {partner(at.bucket, buckets[at.bucket].tags[at.slot], buckets.size())};
  }
  void move(Position from, Position to) {
    const Bucket& source = buckets[from.bucket];
    buckets[to.bucket].put(to.slot, source.tags[from.slot], source.item(from.slot));
  }

 private:
  Slot put(Position at, Hash hash, ItemRef item) {
    Bucket& bucket = buckets[at.bucket];
    bucket.put(at.slot, tag_of(hash), item);
    return {&bucket, at.slot};
  }
  [[nodiscard]] std::uint32_t spread(std::uint64_t bits, std::size_t size) const {
    return static_cast<std::uint32_t>((bits * seed >> 32) & (size - 1));
  }
  [[nodiscard]] std::uint32_t partner(std::uint32_t bucket, Tag tag, std::size_t size) const {
    return bucket ^ (spread(tag, size) | 1);
  }
};

}  // namespace cuckood::store
