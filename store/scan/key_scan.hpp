#pragma once

#include <functional>

#include "store/item/item_view.hpp"

namespace cuckood::store {

// Lists the items of one place, RAM or a lower tier, in short steps.
class KeyScan {
 public:
  enum class State : std::uint8_t {
    kGoingOn,
    kDone,
    kOutrun,   // It has given up, because items were moved faster than it was stepped,
    kStalled,  // or because the tier made no progress.
  };
  // It may be called under a shard's lock.
  using List = std::function<void(std::string_view key, const ItemFacts& facts)>;

  virtual ~KeyScan() = default;
  // To be asked before each call of list(), with the same number.
  [[nodiscard]] virtual Wait wait(std::size_t /*most_items*/, Now /*now*/) { return {}; }
  [[nodiscard]] virtual State list(std::size_t most_items, Now now, const List& list_item) = 0;
};

}  // namespace cuckood::store
