#pragma once

#include "store/flash_reader.hpp"
#include "store/store.hpp"

namespace cuckood::store {

// Brings the items of some keys from the disk into RAM.
class Recall {
 public:
  struct Wanted {
    Key key;
    std::size_t most_bytes = SIZE_MAX;  // Of a larger item, a HollowItem will do.
  };

  // The first key is needed now, and the others soon. Only as many of those are read as RAM can be
  // expected to keep until then. `done` is called from another thread, unless this has gone.
  Recall(Store& store, std::span<const Wanted> keys, FlashReader::Done done, Now now);

  // If the disk is too slow, this makes misses of the keys and returns true.
  [[nodiscard]] bool is_over(Now now);

  // True once for each key that was asked of the disk.
  [[nodiscard]] bool take(const Key& key) { return std::erase(hashes_, key.hash) != 0; }
  // Once it is over. Null if there is none for the key, or it has been taken.
  [[nodiscard]] std::unique_ptr<HollowItem> take_hollow_item(const Key& key);

 private:
  struct Read {
    std::string key;
    std::size_t most_bytes;
    std::unique_ptr<HollowItem> hollow;
  };

  void give_up(Now now);

  Store& store_;
  // Shared with the reading threads. Null after giving up.
  std::shared_ptr<std::vector<Read>> reads_ = std::make_shared<std::vector<Read>>();
  std::vector<Hash> hashes_;
  std::unique_ptr<DiskRequest> request_;
};

}  // namespace cuckood::store
