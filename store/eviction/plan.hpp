#pragma once

#include <optional>

#include "store/base/queue.hpp"

// Where an item goes when it is stored, and when it reaches the head of its queue. The store and
// the simulator both follow this.

namespace cuckood::store {

// How a key that is not in the cache came to be stored.
struct Arrival {
  bool follows_miss = false;
  bool is_ghost = false;  // It was evicted a short while ago.
};

// Where an item is or goes, and what counts for it there.
struct Placement {
  static constexpr std::uint8_t kMostReads = 3;

  Stage stage = Stage::kTrial;
  std::uint8_t reads = 0;  // Since it was last judged.
  bool rewritten = false;  // Overwritten without moving to the end of a queue for new items.
};

// What the policy needs to know of a cache, in order to choose a queue to evict from.
struct QueueShapes {
  struct Shape {
    double size = 0;  // As the stamps that it would take to write it all.
    Stamp age = 0;    // Of the head.
  };
  PerQueue<Shape> shapes;
  Stamp now = 0;

  [[nodiscard]] double size() const {
    double total = 0;
    for (const Shape& shape : shapes) total += shape.size;
    return total;
  }
};

// The queue to evict from, and the terms on which the items at its head may stay.
struct Plan {
  Queue queue;
  unsigned reads_to_stay = 1;
  Stage stage_for_rewritten = Stage::kTrial;
  double new_share = 0;  // Of the cache. The youngest new items that fill it are not yet due.
  // For a writer that cannot wait: each step takes one read's worth from every item.
  unsigned haste = 0;

  // How much of the queue, from its head, would be gone through even if nothing more were written.
  [[nodiscard]] double size_due(const QueueShapes& queues) const;
  [[nodiscard]] bool leaves_ghosts() const { return queue.stage() != Stage::kMain; }
  // Nothing if the item is evicted.
  [[nodiscard]] std::optional<Placement> judge(Placement item) const {
    if (item.reads >= reads_to_stay + haste) {
      // S3-FIFO starts every promoted item at 0. But when a new cache first fills, all of it may be
      // promoted at once, and the hottest items would be evicted before they could be read again.
      const int reads =
          item.stage == Stage::kMain ? item.reads - 1 : item.reads / Placement::kMostReads;
      return Placement{Stage::kMain, static_cast<std::uint8_t>(reads)};
    }
    if (item.rewritten && haste <= 1) return Placement{stage_for_rewritten, item.reads};
    return std::nullopt;
  }
};

// How much the policy wants to keep an item, for moving items to a cache that may be smaller. They
// are moved in this order.
enum class Rank : std::uint8_t {
  kReadOften,
  kSheltered,  // So small beside what is evicted that keeping it costs little.
  kProven,
  kBetAgainst,  // Worth only the room that those above leave over.
  kNew,         // Has a claim to room of its own.
};
inline constexpr std::array kRanks{Rank::kReadOften, Rank::kSheltered, Rank::kProven,
                                   Rank::kBetAgainst, Rank::kNew};

[[nodiscard]] PerQueue<Rank> plain_ranks(Rank of_new_items);
[[nodiscard]] inline Rank rank_of(Rank of_unread, unsigned reads) {
  if (reads == 0) return of_unread;
  return reads == 1 ? std::min(of_unread, Rank::kProven) : Rank::kReadOften;
}

// A policy that learns nothing.
struct FixedRule {
  // The part of the cache that new items get before one is evicted.
  double new_share;
  // Whether the main queue keeps the rest, however long it goes unread. Otherwise the oldest item
  // goes first.
  bool shields_main;

  // Some queue must hold something.
  [[nodiscard]] Plan plan(const QueueShapes& queues) const;
};

// An item that gets another round looks younger than it is, so age alone is unfair to new ones.
// This share leaves room for a working set of three fifths.
inline constexpr FixedRule kLruRule{0.38, false};
inline constexpr FixedRule kS3FifoRule{0.1, true};

}  // namespace cuckood::store
