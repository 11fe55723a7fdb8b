#pragma once

#include <optional>
#include <string>

#include "store/engine/engine.hpp"
#include "store/snapshot/blocks.hpp"

// A store's items as a stream of bytes that does not depend on how they lie in memory. No other
// thread may use the store during either call.

namespace cuckood::store::snapshot {

// A lower tier's part: the index of the items that it keeps itself.
class SavedTier {
 public:
  [[nodiscard]] virtual std::uint32_t version_needed() const = 0;
  // Nothing if its items are lost.
  [[nodiscard]] virtual std::optional<ClosedDisk> close(Now now) = 0;
  // Writes what follows that, and returns the number of items.
  virtual std::size_t save(BlockWriter& out, Now now) = 0;

  // Returns false if its disk is not the one that was closed.
  [[nodiscard]] virtual bool reopen(const ClosedDisk& closed, std::uint64_t ticks_closed,
                                    Now now) = 0;
  virtual void restore_rule(const KeySet& keys, std::uint64_t position) = 0;
  // Takes entries from next() until there are no more, and returns how many had expired.
  virtual std::size_t restore(const std::function<std::optional<DiskEntry>()>& next, Now now) = 0;

 protected:
  ~SavedTier() = default;
};

// Writes the most useful items first, and returns how many it wrote. What the sink throws passes.
// A sink that takes memory itself may ask that the items be freed as they go, which ruins the
// store.
enum class Items : std::uint8_t { kKept, kFreed };
std::size_t save(Engine& engine, SavedTier* tier, const Sink& sink, Items items);

struct Loaded {
  std::size_t read = 0;     // Items in the stream or on its disk, up to any fault.
  std::size_t expired = 0;  // Of those. The rest are in the store, as far as they fit.
  // It had items on a disk that is not the store's, or has been used since.
  bool lost_disk = false;
  std::optional<std::string> fault;
};

// For an empty store. The items that come before a fault are sound, and are kept.
[[nodiscard]] Loaded load(Engine& engine, SavedTier* tier, const Source& source,
                          std::size_t threads);

}  // namespace cuckood::store::snapshot
