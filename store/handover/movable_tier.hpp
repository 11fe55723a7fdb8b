#pragma once

#include "store/engine/fetch.hpp"
#include "store/handover/format.hpp"

namespace cuckood::store::handover {

// A lower tier's part in a handover. If the two servers share its disk, only the index moves.
// Otherwise the items pass through RAM. For one thread.
class MovableTier {
 public:
  using DiskEntry = snapshot::DiskEntry;

  // The old server's side. From the first call until the second, it takes no new item. If its disk
  // has been lent, it then starts empty.
  virtual void freeze() = 0;
  virtual void thaw(bool was_lent) = 0;
  // Each of these two asks for background work, at the end of which `progress` is notified. The
  // first returns true once nothing more will be written, and the second once no item is left.
  [[nodiscard]] virtual bool finish_writing() = 0;
  [[nodiscard]] virtual bool bring_some_into_ram() = 0;
  Signal progress;
  [[nodiscard]] virtual std::unique_ptr<Fetch> fetch(std::span<const Wanted> keys,
                                                     const Waker& wake, Now now) = 0;

  [[nodiscard]] virtual OpenDisk describe(Now now) = 0;
  [[nodiscard]] virtual std::vector<std::pair<KeySet, std::uint64_t>> rules() = 0;
  // These remove what they return. The first is under the key's lock. The second gives the next few
  // in order, and nothing at the end.
  [[nodiscard]] virtual std::optional<DiskEntry> take_entry(std::string_view key, Now now) = 0;
  [[nodiscard]] virtual std::optional<std::vector<DiskEntry>> take_entries(Now now) = 0;

  // The successor's side. The first two are for before any other thread uses the store. `at` is the
  // tick in which the disk was described.
  virtual void add_rule(const KeySet& keys, std::uint64_t position) = 0;
  virtual void resume(const OpenDisk& disk, Tick at) = 0;
  virtual void add_entry(DiskEntry entry, bool is_in_order, Now now) = 0;
  virtual void end_of_entries() = 0;

 protected:
  ~MovableTier() = default;
};

}  // namespace cuckood::store::handover
