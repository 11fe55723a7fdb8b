#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "store/index/path_search.hpp"

namespace cuckood::store {

// A cuckoo table of any shape, over numbers, for running the production path search on. `Homes`
// gives a key's buckets as an array of kChoices.
template <std::size_t kChoices, std::uint32_t kBucketSlots, class Homes>
class Geometry {
 public:
  static constexpr std::uint32_t kSlots = kBucketSlots;

  Geometry(std::size_t buckets, Homes homes) : cells_(buckets * kSlots), homes_{homes} {}

  bool insert(std::uint64_t key, std::size_t max_kicks) {
    const std::array<std::uint32_t, kChoices> homes = homes_(key);
    std::optional<Position> place;
    for (const std::uint32_t home : homes) {
      if (const auto slot = free_slot(home); slot && !place) place = Position{home, *slot};
    }
    if (!place) {
      const auto freed = free_a_slot(*this, homes, max_kicks);
      if (!freed) return false;
      place = freed->position;
    }
    cell(*place) = key;
    return true;
  }

  [[nodiscard]] bool contains(std::uint64_t key) {
    for (const std::uint32_t home : homes_(key)) {
      for (std::uint32_t slot = 0; slot < kSlots; ++slot) {
        if (cell({home, slot}) == key) return true;
      }
    }
    return false;
  }

  [[nodiscard]] const auto& cells() const { return cells_; }
  std::size_t displacements_tried = 0;

  std::optional<std::uint32_t> free_slot(std::uint32_t bucket) {
    ++displacements_tried;
    for (std::uint32_t slot = 0; slot < kSlots; ++slot) {
      if (!cell({bucket, slot})) return slot;
    }
    return std::nullopt;
  }
  std::array<std::uint32_t, kChoices - 1> other_buckets(Position at) {
    std::array<std::uint32_t, kChoices - 1> others{};
    const std::array<std::uint32_t, kChoices> homes = homes_(*cell(at));
    for (std::size_t i = 0; i < others.size(); ++i) {
      others[i] = homes[i] == at.bucket ? homes.back() : homes[i];
    }
    return others;
  }
  void move(Position from, Position to) { cell(to) = cell(from); }

 private:
  std::optional<std::uint64_t>& cell(Position at) { return cells_[at.bucket * kSlots + at.slot]; }

  std::vector<std::optional<std::uint64_t>> cells_;
  Homes homes_;
};

}  // namespace cuckood::store
