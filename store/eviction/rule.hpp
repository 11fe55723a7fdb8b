#pragma once

#include <optional>
#include <string_view>

#include "store/eviction/history.hpp"

// Every decision about what stays, as functions of a rule and of sizes, ages and reads alone. The
// store and the simulator both follow them.

namespace cuckood::store {

// A little more than memcached keeps for new items. Items in use may hold the rest.
inline constexpr double kPatientShare = 0.66;

struct Rule {
  std::string_view name;
  // The part of the cache that new items get before any refill, which follows a miss, is evicted,
  double new_share = kPatientShare;
  // and before any blind write is, which follows none. At 0, the two are treated alike.
  double blind_share = 0;
  // S3-FIFO's bet (Yang et al., SOSP 2023): a refill that is not read soon never will be. So it
  // goes before older blind writes.
  bool bets = false;
  // Whether the main queue keeps what new items leave, however long its own go unread. Otherwise
  // the oldest item goes first.
  bool shields_main = false;
  bool shelters_small_items = false;
  // Whether a new item needs two reads to stay, since many are read once and never again. In a
  // flood, when nothing else is read, one is still enough.
  bool needs_two_reads = false;

  [[nodiscard]] constexpr bool waits_for_readers() const { return blind_share > 0; }
  [[nodiscard]] constexpr Queue queue_for_blind_writes() const {
    return waits_for_readers() ? Queue::kWaiting : Queue::kTrial;
  }
  // Plain LRU has no use for ghosts.
  [[nodiscard]] constexpr bool keeps_ghosts() const { return bets || waits_for_readers(); }
  // The dial that users see: 1 while no bet is made.
  [[nodiscard]] constexpr double share() const { return bets ? new_share : 1; }
};

// An item that gets another round looks younger than it is, so age alone is unfair to new ones.
// This share leaves room for a working set of three fifths.
inline constexpr Rule kLruRule{.name = "lru", .new_share = 0.38};
inline constexpr Rule kS3FifoRule{
    .name = "s3fifo", .new_share = 0.1, .bets = true, .shields_main = true};

[[nodiscard]] constexpr Rule patient_rule(std::string_view name, double share) {
  return {.name = name,
          .new_share = share,
          .blind_share = share,
          .shields_main = true,
          .shelters_small_items = true,
          .needs_two_reads = true};
}
[[nodiscard]] constexpr Rule betting_rule(std::string_view name, double new_share,
                                          double blind_share = kPatientShare) {
  return {.name = name,
          .new_share = new_share,
          .blind_share = blind_share,
          .bets = true,
          .shields_main = true,
          .shelters_small_items = true};
}

// What the adaptive policy chooses from, the most cautious first.
inline constexpr std::array kAdaptiveRules{patient_rule("cautious", kPatientShare),
                                           patient_rule("late-reads", 0.82),
                                           patient_rule("latest-reads", 0.97),
                                           betting_rule("popularity", 0.6),
                                           betting_rule("popularity", 0.3),
                                           betting_rule("popularity", 0.1),
                                           Rule{.name = "working-set",
                                                .new_share = kLruRule.new_share,
                                                .blind_share = kLruRule.new_share,
                                                .shelters_small_items = true},
                                           betting_rule("unread-writes", 0.1, 0)};

// How a key that is not in the cache came to be stored.
struct Arrival {
  bool follows_miss = false;
  bool is_ghost = false;  // It was evicted a short while ago.
};

// What counts for or against an item.
struct Standing {
  static constexpr unsigned kMostReads = 3;

  unsigned reads = 0;      // Since it was last judged.
  bool rewritten = false;  // Overwritten without moving to the end of a queue for new items.
  std::size_t bytes = 0;
};

// Where an item goes, and the reads that it still has to its credit.
struct Placement {
  Queue queue = Queue::kTrial;
  unsigned reads = 0;
  bool rewritten = false;
};

[[nodiscard]] inline Placement place_new(const Rule& rule, Arrival arrival) {
  if (!arrival.follows_miss && rule.waits_for_readers()) return {Queue::kWaiting};
  // A key that comes back may be wanted. Even if it is not, it must not evict a new item: that one
  // would be missed in its turn, and so would all the rest of a burst that was a little too large.
  return {arrival.is_ghost ? Queue::kMain : Queue::kTrial};
}
// The reads that still count after an overwrite. The patient rules take the item for a new one, or
// sessions that were once read and rewritten would fill the main queue.
[[nodiscard]] inline unsigned reads_after_rewrite(const Rule& rule, unsigned reads) {
  return rule.needs_two_reads ? 0 : reads;
}
// Whether an item that is overwritten where it lies should start again as a new one, given the part
// of the cache written since it joined its queue. If that is little, it would only live twice.
[[nodiscard]] inline bool rewrite_renews(double written_since) { return written_since > 1.0 / 16; }
// For an item whose new value cannot take the place of the old.
[[nodiscard]] Placement place_rewritten(const Rule& rule, Queue queue, unsigned reads);

// How much a rule wants to keep an item, for moving items to a cache that may be smaller. They are
// moved in this order.
enum class Rank : std::uint8_t {
  kReadOften,
  kSheltered,
  kProven,
  kBetAgainst,  // Worth only the room that those above leave over.
  kNew,         // Has a claim to room of its own.
};
inline constexpr std::array kRanks{Rank::kReadOften, Rank::kSheltered, Rank::kProven,
                                   Rank::kBetAgainst, Rank::kNew};
[[nodiscard]] Rank rank_of(const Rule& rule, Queue queue, unsigned reads);

// How many evictions of new items a cache of that many items remembers.
[[nodiscard]] inline std::size_t ghost_window(std::size_t items) { return items; }

// What the policy needs to know of a cache, in order to choose a queue to evict from.
struct QueueShapes {
  struct Shape {
    double size = 0;  // In any unit.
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

// How much of a queue, from its head, the rule would go through even if nothing more were written.
// The unit is that of the queues' sizes.
[[nodiscard]] double size_due(const Rule& rule, const QueueShapes& queues, Queue queue);

// The queue to evict from, and the terms on which the items at its head may stay.
class Plan {
 public:
  // Some queue must hold something.
  Plan(const Rule& rule, const History& history, const QueueShapes& queues);

  [[nodiscard]] Queue queue() const { return queue_; }
  // For a writer that cannot wait: each step takes one read's worth from every item.
  void raise_bar(unsigned steps) { bar_raised_ = steps; }

  // Nothing if the item is evicted.
  [[nodiscard]] std::optional<Placement> judge(Standing item) const;
  // Whether the keys of the evicted items are worth remembering.
  [[nodiscard]] bool leaves_ghosts() const { return leaves_ghosts_; }

 private:
  Queue queue_;
  Queue queue_for_rewritten_;
  bool leaves_ghosts_;
  unsigned reads_to_stay_;
  std::size_t small_bytes_;
  std::size_t tiny_bytes_;
  unsigned bar_raised_ = 0;
};

inline std::optional<Placement> Plan::judge(Standing item) const {
  using enum Queue;
  if (item.reads >= reads_to_stay_ + bar_raised_) {
    if (queue_ == kMain || queue_ == kShelter) return Placement{queue_, item.reads - 1};
    // The paper starts every promoted item at 0. But when a new cache first fills, all of it may be
    // promoted at once, and the hottest items would be evicted before they could be read again.
    return Placement{kMain, item.reads == Standing::kMostReads ? 1U : 0U};
  }
  if (bar_raised_ > 1) return std::nullopt;
  if (item.rewritten) return Placement{queue_for_rewritten_, item.reads};
  if (item.bytes >= small_bytes_ || queue_ == kShelter) return std::nullopt;
  // The smallest outlast the others there.
  return Placement{kShelter, item.bytes < tiny_bytes_ ? 1U : 0U};
}

}  // namespace cuckood::store
