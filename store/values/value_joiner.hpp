#pragma once

#include "store/values/page_buffer.hpp"

namespace cuckood::store {

// Builds an item's value with more bytes at one end. A large value is copied outside the lock. If
// the item changes meanwhile, it is copied again under the lock, so that other writers cannot keep
// a join going for ever.
class ValueJoiner {
 public:
  enum class End : std::uint8_t { kFront, kBack };

  // 0 if the item's whole pages can stay as they are, so that less than a page is copied.
  [[nodiscard]] static std::size_t pages_needed(ItemView item, End end, std::size_t added_bytes);

  // `added` must outlive it.
  ValueJoiner(Engine& engine, End end, const Value& added)
      : dictionaries_{engine.shared().dictionaries}, end_{end}, added_{added}, joined_{engine} {}

  // Under the item's lock. Returns nothing if prepare() must be called first.
  [[nodiscard]] std::optional<Value> join(ItemView item);
  // With no lock held. Returns false if the store is full and may not evict.
  [[nodiscard]] bool prepare();

 private:
  void copy();

  const Dictionaries& dictionaries_;
  const End end_;
  const Value& added_;
  PageBuffer joined_;
  DetachedValue old_;  // The item's value when it was last seen.
};

}  // namespace cuckood::store
