#pragma once

#include "store/engine/fetch.hpp"
#include "store/flash/reader.hpp"

namespace cuckood::store {

// Fetches items from the disk. Of those that are needed soon, only as many are read as RAM can be
// expected to keep until then.
//
// A command that only reads can be answered with a miss when the disk is late, and the item stays.
// One that changes the item cannot, or the old value would be back afterwards. So it waits for as
// long as the disk makes any progress, and after that the item must go.
class Recall final : public Fetch {
 public:
  Recall(FlashReader& reader, std::span<const Wanted> keys, const Waker& wake, Now now);

  Wait wait(Now now) override;
  void give_up() override { end(Outcome::kGivenUp); }
  bool settle(Entry& entry, const Wanted& wanted, Now now) override;
  bool take(const Key& key) override { return std::erase(hashes_, key.hash) != 0; }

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
  std::optional<FlashReader::Request> request_;
  Outcome outcome_ = Outcome::kDone;
};

}  // namespace cuckood::store
