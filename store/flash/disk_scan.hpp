#pragma once

#include "store/flash/reader.hpp"
#include "store/scan/key_scan.hpp"

namespace cuckood::store {

// Goes through the items on disk, reading the start of each. It is meant to follow a Scan that
// starts after it is made, and leaves out what that must have seen in RAM.
class DiskScan final : public KeyScan {
 public:
  DiskScan(FlashReader& reader, Waker wake) : reader_{reader}, wake_{std::move(wake)} {}

  Wait wait(std::size_t most_items, Now now) override;
  State list(std::size_t most_items, Now now, const List& list_item) override;

 private:
  struct Batch {
    std::vector<FlashTier::Location> locations;
    std::vector<std::optional<HollowItem>> found;
  };

  FlashReader& reader_;
  const Waker wake_;
  const Stamp began_at_ = reader_.engine.shared().pool.stamp();
  std::optional<Fingerprint> next_ = 0;
  std::shared_ptr<Batch> batch_;
  std::vector<FlashTier::Location> moved_;  // Of the last batch, while it was being read.
  std::optional<FlashReader::Request> request_;
};

}  // namespace cuckood::store
