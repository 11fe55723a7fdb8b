#pragma once

#include "store/flash_reader.hpp"
#include "store/store.hpp"

namespace cuckood::store {

// Brings the items of some keys from the disk into RAM.
//
// A command that only reads can be answered with a miss when the disk is late, and the item stays.
// One that changes the item cannot, or the old value would be back afterwards. So it waits for as
// long as the disk makes any progress, and after that the item must go.
class Recall {
 public:
  struct Wanted {
    Key key;
    std::size_t most_bytes = SIZE_MAX;  // Of a larger item, a HollowItem will do.
    bool changes_item = false;
    bool counts_as_read = true;
  };

  // The first key is needed now, and the others soon. Only as many of those are read as RAM can be
  // expected to keep until then. `done` is called from another thread, unless this has gone.
  Recall(Store& store, std::span<const Wanted> keys, FlashReader::Done done, Now now);

  // Whether the first key's command should be run again.
  [[nodiscard]] bool is_over(Now now);
  // Ends it as a disk that makes no progress does.
  void give_up() { end(Outcome::kGivenUp); }

  // The rest are for when it is over, under the key's lock.
  // If so, the entry has no item for this command, whatever is on disk. True once for each key.
  [[nodiscard]] bool settle_for_a_miss(Entry& entry, const Key& key, bool changes_item, Now now);
  // True once for each key that was asked of the disk.
  [[nodiscard]] bool take(const Key& key) { return std::erase(hashes_, key.hash) != 0; }
  // Null if there is none for the key, or it has been taken.
  [[nodiscard]] std::unique_ptr<HollowItem> take_hollow_item(const Key& key);

 private:
  enum class Outcome : std::uint8_t { kDone, kLate, kStalled, kGivenUp };
  struct Read {
    std::string key;
    std::size_t most_bytes;
    bool counts_as_read;
    std::unique_ptr<HollowItem> hollow;
  };

  void end(Outcome outcome);

  FlashTier& tier_;
  const bool may_be_late_;
  // Shared with the reading threads, which may go on with it unless it ended as done.
  const std::shared_ptr<std::vector<Read>> reads_ = std::make_shared<std::vector<Read>>();
  std::vector<Hash> hashes_;
  std::unique_ptr<DiskRequest> request_;
  Outcome outcome_ = Outcome::kDone;
};

}  // namespace cuckood::store
