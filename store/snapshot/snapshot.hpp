#pragma once

#include <optional>
#include <string>

#include "store/snapshot/blocks.hpp"
#include "store/store.hpp"

// A store's items as a stream of bytes that does not depend on how they lie in memory. No other
// thread may use the store during either call.

namespace cuckood::store::snapshot {

// Writes the most useful items first, and returns how many it wrote. What the sink throws passes.
// A sink that takes memory itself may ask that the items be freed as they go, which ruins the
// store.
enum class Items : std::uint8_t { kKept, kFreed };
std::size_t save(Store& store, const Sink& sink, Items items = Items::kKept);

struct Loaded {
  std::size_t read = 0;     // Items in the stream or on its disk, up to any fault.
  std::size_t expired = 0;  // Of those. The rest are in the store, as far as they fit.
  // It had items on a disk that is not the store's, or has been used since.
  bool lost_disk = false;
  std::optional<std::string> fault;
};

// For an empty store. The items that come before a fault are sound, and are kept.
[[nodiscard]] Loaded load(Store& store, const Source& source, std::size_t threads = 1);

}  // namespace cuckood::store::snapshot
