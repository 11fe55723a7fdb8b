#pragma once

#include "store/flash_reader.hpp"

namespace cuckood::store {

// While much of the disk is dead, this keeps the log from overwriting the live items. It brings
// them into RAM shortly before, and eviction then writes them anew. For one thread.
class DiskRescuer {
 public:
  DiskRescuer(FlashTier& tier, FlashReader& reader, Wakeup& wakeup)
      : tier_{tier}, reader_{reader}, wakeup_{wakeup} {}

  // Looks through a page of the index. Returns false if there was nothing to do.
  bool step(Now now);

 private:
  [[nodiscard]] bool starts_round();

  FlashTier& tier_;
  FlashReader& reader_;
  Wakeup& wakeup_;
  double next_round_at_ = 0;         // In laps.
  std::optional<Fingerprint> next_;  // Set during a round.
  std::unique_ptr<DiskRequest> request_;
};

}  // namespace cuckood::store
