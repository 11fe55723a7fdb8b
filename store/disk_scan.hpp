#pragma once

#include "store/flash_reader.hpp"
#include "store/store.hpp"

namespace cuckood::store {

// Goes through the items on disk, reading the start of each. It is meant to follow a Scan, and
// leaves out what that must have seen in RAM.
class DiskScan {
 public:
  struct Found {
    std::string key;
    ItemFacts facts;
  };

  // Make it before that Scan starts.
  explicit DiskScan(Store& store);

  [[nodiscard]] bool done() const { return !next_ && !request_; }
  // Reads up to `most` more items, unless it is doing so already. Returns false once take() has
  // them. Otherwise `done` is called, from another thread, when it is worth asking again.
  [[nodiscard]] bool must_wait(std::size_t most, const FlashReader::Done& done, Now now);
  // Whether it ended early, because the disk made no progress.
  [[nodiscard]] bool has_stalled() const { return has_stalled_; }
  // There may be none.
  [[nodiscard]] std::vector<Found> take(Now now);

 private:
  struct Batch {
    std::vector<FlashTier::Location> locations;
    std::vector<std::optional<HollowItem>> found;
  };

  Store& store_;
  const Stamp began_at_;
  std::optional<Fingerprint> next_;
  std::shared_ptr<Batch> batch_;
  std::unique_ptr<DiskRequest> request_;
  bool has_stalled_ = false;
};

}  // namespace cuckood::store
