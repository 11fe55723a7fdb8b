#pragma once

#include <optional>

#include "store/eviction/plan.hpp"
#include "store/item/item_view.hpp"
#include "store/snapshot/format.hpp"

// From an item to its Record and back, for a snapshot and for a handover.

namespace cuckood::store::snapshot {

// A lifetime is counted from `now`.
[[nodiscard]] Deadline deadline_of(Expiry expiry, Now now);
[[nodiscard]] Record record_of(ItemView item, Now now);

// An item to be stored, but for its key and its value.
struct SavedItem {
  Item header;
  std::uint32_t flags = 0;
  Encoding encoding;
  std::optional<Placement> place;
  bool belongs_in_tier = false;
};

// The rest throw Unusable.

[[nodiscard]] std::int64_t checked_time(std::int64_t time);
// A lifetime was counted from `ms_before` that tick began.
[[nodiscard]] Expiry expiry_of(Deadline deadline, Tick tick, std::int64_t ms_before = 0);
// For a record that is marked as compressed.
[[nodiscard]] Encoding checked_encoding(std::uint32_t bits, const Record& record);
[[nodiscard]] SavedItem item_of(const Record& record, Expiry expiry, Tick accessed_at);

}  // namespace cuckood::store::snapshot
