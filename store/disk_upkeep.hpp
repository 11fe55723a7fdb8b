#pragma once

#include "store/flash_reader.hpp"

namespace cuckood::store {

// Goes round the disk's index in the background, reading items, for two purposes. For one thread.
//
// While much of the disk is dead, it keeps the log from overwriting the live items. It brings them
// into RAM shortly before, and eviction then writes them anew. And when the rules for deleted
// prefixes have piled up, it drops the items that they cover, so that the rules can go.
class DiskUpkeep {
 public:
  DiskUpkeep(FlashTier& tier, FlashReader& reader, Wakeup& wakeup)
      : tier_{tier}, reader_{reader}, wakeup_{wakeup} {}

  // Looks through a page of the index. Returns false if there was nothing to do.
  bool step(Now now);

 private:
  struct Round {
    std::optional<Fingerprint> next;  // Set until all its reads have been asked for.
    std::unique_ptr<DiskRequest> request;
    bool has_gaps = false;

    [[nodiscard]] bool is_over() const { return !next && !request; }
  };
  using Read = std::function<void(const FlashTier::Location&, const DiskBuffer&)>;

  bool advance(Round& round, FlashTier::Which which, Read read, Now now);
  bool rescue_step(Now now);
  bool purge_step(Now now);
  [[nodiscard]] bool is_rescue_due();

  FlashTier& tier_;
  FlashReader& reader_;
  Wakeup& wakeup_;
  Round rescue_;
  double next_rescue_at_ = 0;  // In laps.
  Round purge_;
  std::uint64_t rules_being_purged_ = 0;
};

}  // namespace cuckood::store
