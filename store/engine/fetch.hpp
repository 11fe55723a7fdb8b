#pragma once

#include "store/engine/entry.hpp"

namespace cuckood::store {

// What a command needs of an item that is not in RAM.
struct Wanted {
  Key key;
  std::size_t most_bytes = SIZE_MAX;  // Of a larger item, all but the value will do.
  bool changes_item = false;
  bool counts_as_read = true;
};

// Brings the items of some keys into RAM. The first is needed now, and the others soon.
class Fetch {
 public:
  virtual ~Fetch() = default;
  // When this is over, the first key's command should be run again.
  [[nodiscard]] virtual Wait wait(Now now) = 0;
  // Ends it with a miss.
  virtual void give_up() = 0;

  // The rest are for when it is over, under the key's lock.
  // For an entry whose item may still be elsewhere. Returns true if the command can go on, with a
  // stand-in or as a miss. Otherwise the item must be fetched again.
  [[nodiscard]] virtual bool settle(Entry& entry, const Wanted& wanted, Now now) = 0;
  // True once for each key that was asked for.
  [[nodiscard]] virtual bool take(const Key& key) = 0;
};

}  // namespace cuckood::store
