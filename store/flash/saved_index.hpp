#pragma once

#include "store/flash/tier.hpp"
#include "store/snapshot/snapshot.hpp"

namespace cuckood::store {

// Carries the tier from one run to the next, in a snapshot. No other thread may use it meanwhile.
class SavedIndex final : public snapshot::SavedTier {
 public:
  explicit SavedIndex(FlashTier& tier) : tier_{tier} {}

 private:
  [[nodiscard]] std::uint32_t version_needed() const override;
  std::optional<snapshot::ClosedDisk> close(Now now) override;
  std::size_t save(snapshot::BlockWriter& out, Now now) override;
  bool reopen(const snapshot::ClosedDisk& closed, std::uint64_t ticks_closed, Now now) override;
  void restore_rule(const KeySet& keys, std::uint64_t position) override;
  std::size_t restore(const std::function<std::optional<snapshot::DiskEntry>()>& next,
                      Now now) override;

  FlashTier& tier_;
};

}  // namespace cuckood::store
