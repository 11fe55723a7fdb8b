#pragma once

#include <optional>

#include "store/values/page_buffer.hpp"

namespace cuckood::store {

// Stores a value that is slow to read as it was written, a page at a step and with no lock held. A
// command that needs all of the value at once can then run without a long stall. It gives up if the
// item changes or there is no room.
class ValueUnpacker {
 public:
  // The key's text must outlive it.
  ValueUnpacker(Engine& engine, const Key& key, Now now);

  // Returns false if there was nothing more to do.
  bool step(Now now);

 private:
  Engine& engine_;
  const Key key_;
  DetachedValue value_;
  std::optional<BlockExpander> blocks_;
  PageBuffer plain_;
};

}  // namespace cuckood::store
