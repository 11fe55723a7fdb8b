#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "store/base/config.hpp"

namespace cuckood::store {

struct Position {
  std::uint32_t bucket = 0;
  std::uint32_t slot = 0;
};

struct FreedSlot {
  Position position;
  std::size_t kicks = 0;  // How many entries were moved.
};

// Frees a slot in one of the `homes`, which are full, by moving entries to their other buckets.
// It searches breadth first, trying at most `max_kicks` displacements in all, and moves nothing
// until it has a whole path. So a failure changes nothing, and no entry is ever out of the table.
//
// A Table has:
//   kSlots                 slots in a bucket
//   free_slot(bucket)      std::optional<std::uint32_t>
//   other_buckets(from)    the other homes of the entry at a Position, as a range
//   move(from, to)         between Positions
template <class Table>
std::optional<FreedSlot> free_a_slot(Table& table, std::span<const std::uint32_t> homes,
                                     std::size_t max_kicks) {
  // A full bucket, and the entry (a slot of an earlier step's bucket) that could move into it.
  struct Step {
    std::uint32_t bucket;
    std::uint16_t parent;
    std::uint16_t parent_slot;
  };
  constexpr std::size_t kMaxHomes = 8;
  std::array<Step, kMaxKicksLimit + kMaxHomes> steps;
  std::size_t count = 0;
  for (const std::uint32_t home : homes) steps[count++] = {home, 0, 0};

  // The path is a shortest one, so no bucket is on it twice and the moves cannot collide.
  const auto shift_toward = [&](Position hole, std::size_t step, std::uint32_t slot) {
    for (std::size_t kicks = 1;; ++kicks) {
      const Position from{steps[step].bucket, slot};
      table.move(from, hole);
      if (step < homes.size()) return FreedSlot{from, kicks};
      hole = from;
      slot = steps[step].parent_slot;
      step = steps[step].parent;
    }
  };

  for (std::size_t step = 0; step < count; ++step) {
    for (std::uint32_t slot = 0; slot < Table::kSlots; ++slot) {
      for (const std::uint32_t other : table.other_buckets({steps[step].bucket, slot})) {
        if (count - homes.size() == max_kicks) return std::nullopt;
        if (const auto free = table.free_slot(other))
          return shift_toward({other, *free}, step, slot);
        steps[count++] = {other, static_cast<std::uint16_t>(step),
                          static_cast<std::uint16_t>(slot)};
      }
    }
  }
  return std::nullopt;
}

}  // namespace cuckood::store
