#pragma once

#include "store/base/frames.hpp"
#include "store/snapshot/format.hpp"

// The frames that carry a store's items to another. Every later release must take over from one
// that sends these, so a change needs a new version in server/handover/meeting.hpp.

namespace cuckood::store::handover {

// 0 is left to the link that carries them.
enum class Kind : std::uint8_t {
  // From the successor.
  kSwitch = 1,  // A Switch.
  kPull,        // 64 bits that number it, and then keys, each behind a byte for its size.
  kAllowed,     // 64 bits: bulk may be sent until the frames so far add up to this many bytes.
  kEnough,      // It wants no more items, so that what is left of them is void.
  kFinished,    // It has seen kEnd.
  kShutDown,    // A client that the old server relays has sent `shutdown`.

  // From the old server. The first two come only before kStart, and the rest only after it.
  kDiskRule = 16,  // 64 bits for a position, and an encoded KeySet.
  kDeletedPrefix,  // An encoded KeySet. No item with such a key is wanted.
  kStart,          // A Start. From here on, the successor owns every key.
  kDictionary,     // A byte for its id, and the dictionary, before any item that names it.
  kItems,          // Each is a MovedItem, its key and its value, which is shorter than a page.
  kLargeItem,      // A byte for a slot, a MovedItem and its key.
  kLargePart,      // That byte, and more of the value.
  kDiskEntries,    // DiskEntries, by fingerprint. They go on from those of the last such frame.
  kDiskEntry,      // One out of turn.
  kPulled,         // A pull's number. No item with one of its keys is still to come.
  kProgress,       // A Remainder.
  kEnd,
};

// So many large values may be under way at once.
inline constexpr std::size_t kLargeSlots = 8;

struct [[gnu::packed]] Switch {
  std::uint8_t shares_disk = 0;
};

// What a successor needs in order to go on with the same disk.
struct [[gnu::packed]] OpenDisk {
  std::uint64_t seed = 0;
  std::uint64_t head = 0;
  std::uint64_t time = 0;
  std::uint64_t resumed_at = 0;
  std::uint64_t entries = 0;
};

struct [[gnu::packed]] Remainder {
  std::uint64_t items = 0;
  std::uint64_t bytes = 0;
  std::uint32_t seconds = 0;
};

// Lifetimes and times of access count from the start of the tick in which this was written.
struct [[gnu::packed]] Start {
  std::int64_t unix_ms = 0;
  std::uint64_t highest_cas = 0;
  snapshot::Deadline flush;
  std::uint64_t bytes_in_ram = 0;
  Remainder remainder;
  OpenDisk disk;  // If it is shared.
};

struct [[gnu::packed]] MovedItem {
  static constexpr std::uint8_t kStageMask = 3;
  static constexpr std::uint8_t kRewritten = 4;
  static constexpr std::uint8_t kClaimed = 8;
  static constexpr std::uint8_t kFromDisk = 16;  // And nobody has asked for it.
  static constexpr std::uint8_t kProven = 32;    // Or better, by its Rank.

  snapshot::Record record;
  std::uint32_t encoding = 0;
  std::uint32_t idle_ticks = 0;
  std::uint8_t standing = 0;
};
static_assert(sizeof(Start) == 93 && sizeof(MovedItem) == 36);

}  // namespace cuckood::store::handover
