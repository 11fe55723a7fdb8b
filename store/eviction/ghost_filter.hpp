#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "store/base/key.hpp"
#include "store/base/prefetch.hpp"
#include "store/index/path_search.hpp"
#include "store/memory/paged_array.hpp"

namespace cuckood::store {

// Recently evicted keys, as a cuckoo filter: two bytes a key, two
// buckets of four. About one stranger in a thousand is mistaken for a member.
//
// A filter has no order, so each fingerprint carries the epoch in which it came, and lapses five
// epochs later. Guarded by the shard's lock, except for prefetch().
class GhostFilter {
 public:
  static constexpr std::uint32_t kSlots = 4;
  static constexpr std::size_t kSlotsPerPage = kPageBytes / sizeof(std::uint16_t);

  explicit GhostFilter(PagePool& pool) : pool_{pool} {}

  // Forgets everything, and remembers nothing until it has been given that many pages: a power of
  // two, or 0.
  void reset(std::size_t pages);
  [[nodiscard]] bool wants_page() const { return !buckets_.complete(); }
  void add_page(PageId zeroed) { buckets_.add(pool_, zeroed); }
  [[nodiscard]] std::size_t pages() const { return buckets_.pages(); }
  [[nodiscard]] std::size_t planned_pages() const { return buckets_.planned_pages(); }

  // Remembers the key through at least 4/5 of `window` further calls, and at most all of it. The
  // window is cut to 90% of the slots.
  void remember(Hash hash, std::size_t window);
  // Whether the key is remembered. If so, it is forgotten.
  [[nodiscard]] bool recall(Hash hash);

  void prefetch(Hash hash) const {
    const std::size_t size = buckets_.size();
    if (size == 0) return;
    for (const std::uint32_t home : homes(hash, size)) prefetch_for_reading(&buckets_[home]);
  }

  // What free_a_slot() needs.
  [[nodiscard]] std::optional<std::uint32_t> free_slot(std::uint32_t bucket) const;
  [[nodiscard]] std::array<std::uint32_t, 1> other_buckets(Position at) const;
  void move(Position from, Position to) { ghost(to) = ghost(from); }

 private:
  // A fingerprint above an epoch, or 0.
  using Ghost = std::uint16_t;
  static constexpr unsigned kEpochBits = 3;

  [[nodiscard]] static std::uint32_t fingerprint_of(Hash hash) {
    const auto fingerprint = static_cast<Ghost>(hash) >> kEpochBits;
    return fingerprint == 0 ? 1 : fingerprint;
  }
  [[nodiscard]] static std::uint32_t partner(std::uint32_t bucket, std::uint32_t fingerprint,
                                             std::size_t size) {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    return bucket ^ static_cast<std::uint32_t>((fingerprint * kGoldenRatio >> 32 | 1) & (size - 1));
  }
  [[nodiscard]] static std::array<std::uint32_t, 2> homes(Hash hash, std::size_t size) {
    const auto first = static_cast<std::uint32_t>(hash >> 16 & (size - 1));
    return {first, partner(first, fingerprint_of(hash), size)};
  }

  [[nodiscard]] Ghost& ghost(Position at) const { return buckets_[at.bucket][at.slot]; }
  [[nodiscard]] bool is_live(Ghost ghost) const;
  void age(std::size_t window);

  PagedArray<std::array<Ghost, kSlots>> buckets_;
  PagePool& pool_;
  alignas(kCacheLineBytes) std::uint32_t epoch_ = 0;
  std::size_t added_in_epoch_ = 0;
  std::size_t cleaned_in_epoch_ = 0;  // Buckets.
};

}  // namespace cuckood::store
