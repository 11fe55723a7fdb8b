#pragma once

#include "store/flash_reader.hpp"
#include "store/store.hpp"

namespace cuckood::store {

// Brings the items of some keys from the disk into RAM.
class Recall {
 public:
  // The first key is needed now, and the others soon. Only as many of those are read as RAM can be
  // expected to keep until then. `done` is called from another thread, unless this has gone.
  Recall(Store& store, std::span<const Key> keys, FlashReader::Done done, Now now);

  // If the disk is too slow, this makes misses of the keys and returns true.
  [[nodiscard]] bool is_over(Now now);
  // True once for each key that was asked of the disk.
  [[nodiscard]] bool take(const Key& key) { return std::erase(hashes_, key.hash) != 0; }

 private:
  void give_up(Now now);

  Store& store_;
  std::shared_ptr<std::vector<std::string>> keys_ = std::make_shared<std::vector<std::string>>();
  std::vector<Hash> hashes_;
  std::unique_ptr<DiskRequest> request_;
};

}  // namespace cuckood::store
