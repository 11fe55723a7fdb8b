#pragma once

#include <optional>

#include "store/page_buffer.hpp"

namespace cuckood::store {

// Stores a large compressed value as it was written, a block at a step and with no lock held. A
// command that needs all of the value at once can then run without a long stall. It gives up if the
// item changes or there is no room.
class LargeValueExpander {
 public:
  // The key's text must outlive it.
  LargeValueExpander(Store& store, const Key& key, Now now);

  // Returns false if there was nothing more to do.
  bool step(Now now);

 private:
  Store& store_;
  const Key key_;
  DetachedValue value_;
  std::optional<BlockExpander> blocks_;
  PageBuffer plain_;
};

}  // namespace cuckood::store
