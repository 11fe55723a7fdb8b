#pragma once

#include "store/base/expiry.hpp"
#include "store/base/key.hpp"
#include "store/eviction/plan.hpp"

namespace cuckood::store {

// Reads of any keys, sampled or not.
struct ReadTally {
  std::uint16_t hits = 0;
  std::uint16_t misses = 0;
};

// Something that a client did to a key, and what the cache made of it.
struct Event {
  enum class Kind : std::uint8_t {
    kRead,        // After which the cache had the item, by a hit or a refill.
    kMiss,        // Has no size or expiry.
    kRefill,      // A new item that follows a kMiss.
    kBlindWrite,  // Any other write.
    kTouch,       // A new expiry.
    kErase,
    kNothing,  // It only carries its tally.
  };

  Hash hash = 0;
  std::uint32_t bytes = 0;  // All that the item takes.
  Expiry expiry = Expiry::never();
  Kind kind = Kind::kMiss;
  bool is_new_item = false;
  Placement place;  // The item's, afterwards.
  ReadTally tally;  // Its shard's, since the last event there.
  Stamp at = 0;

  [[nodiscard]] bool is_read() const { return kind == Kind::kRead || kind == Kind::kMiss; }
};

}  // namespace cuckood::store
