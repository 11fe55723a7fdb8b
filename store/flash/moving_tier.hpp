#pragma once

#include "store/flash/reader.hpp"
#include "store/flash/writer.hpp"
#include "store/handover/movable_tier.hpp"

namespace cuckood::store {

// Carries the tier from one running server to the next.
class MovingTier final : public handover::MovableTier {
 public:
  MovingTier(FlashReader& reader, DiskWriter& writer) : reader_{reader}, writer_{writer} {}

  // For the thread that writes. Does the work that has been asked for, and returns false if there
  // was none.
  bool step(Now now);

  std::unique_ptr<Fetch> fetch(std::span<const Wanted> keys, const Waker& wake, Now now) override;

 private:
  enum class Work : std::uint8_t { kNone, kWanted, kAllDone };

  void freeze() override;
  void thaw(bool was_lent) override;
  bool finish_writing() override { return ask_for(writing_); }
  bool bring_some_into_ram() override { return ask_for(reading_); }
  handover::OpenDisk describe(Now now) override;
  std::vector<std::pair<KeySet, std::uint64_t>> rules() override {
    return tier_.deleted_prefixes.list();
  }
  std::optional<DiskEntry> take_entry(std::string_view key, Now now) override;
  std::optional<std::vector<DiskEntry>> take_entries(Now now) override;

  void add_rule(const KeySet& keys, std::uint64_t position) override {
    tier_.deleted_prefixes.add(keys, position);
  }
  void resume(const handover::OpenDisk& disk, Tick at) override;
  void add_entry(DiskEntry bytes, bool is_in_order, Now now) override;
  void end_of_entries() override;

  [[nodiscard]] bool ask_for(std::atomic<Work>& work);

  FlashReader& reader_;
  DiskWriter& writer_;
  FlashTier& tier_ = reader_.tier;
  std::atomic<Work> writing_ = Work::kNone;
  std::atomic<Work> reading_ = Work::kNone;
  std::size_t partition_ = 0;  // The one whose entries are being taken.
  std::uint64_t entries_to_come_ = 0;
};

}  // namespace cuckood::store
