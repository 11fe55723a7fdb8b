#pragma once

#include "store/values/page_buffer.hpp"

namespace cuckood::store {

// Gives a value that is slow to read, a page at a time and with no lock held. The value stays whole
// even if its item goes.
class ValueReader {
 public:
  // Under the item's lock.
  ValueReader(Engine& engine, ItemView item) : engine_{engine}, value_{item}, tail_{engine} {}

  // To be called as soon as the lock is released.
  void begin() {
    tail_.append(std::exchange(value_.tail, {}));
    std::string_view tail;
    tail_.for_each_piece([&](std::string_view only_piece) { return tail = only_piece, false; });
    blocks_.emplace(engine_.shared().dictionaries, value_.chain, tail, value_.size);
  }
  [[nodiscard]] bool done() const { return blocks_->done(); }
  // Writes at most kPageBytes, and returns their end.
  [[nodiscard]] char* read_next(char* out) { return blocks_->expand_next(out); }

 private:
  Engine& engine_;
  DetachedValue value_;
  PageBuffer tail_;  // The value's, moved to where the memory limit pays for it.
  std::optional<BlockExpander> blocks_;
};

}  // namespace cuckood::store
