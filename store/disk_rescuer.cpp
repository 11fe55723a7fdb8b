#include "store/disk_rescuer.hpp"

namespace cuckood::store {

bool DiskRescuer::starts_round() {
  constexpr double kLapsPerRound = 1.0 / 32;
  // Rescuing an item takes the room of a new one. At this share, it triples the writes at most.
  constexpr std::uint64_t kMostLivePercent = 55;
  if (tier_.laps() < next_round_at_) return false;
  next_round_at_ = tier_.laps() + kLapsPerRound;
  const FlashCounts counts = tier_.stats().first;
  return tier_.laps() > 0.75 &&
         counts["extstore_bytes_used"] * 100 < counts["extstore_limit_maxbytes"] * kMostLivePercent;
}

bool DiskRescuer::step(Now now) {
  // Clients' reads wait behind these.
  constexpr std::size_t kReadsAtOnce = 16;
  if (request_ && !request_->is_done() && !request_->is_hopeless(now)) return false;
  request_.reset();
  if (!next_ && !starts_round()) return false;
  std::vector<FlashTier::Location> items;
  next_ = tier_.list(FlashTier::Which::kEndangered, next_.value_or(0), kReadsAtOnce, now, items);
  if (items.empty()) return true;
  const auto read = [&reader = reader_, items](std::size_t number, const DiskBuffer& buffer) {
    reader.rescue(items[number], buffer);
  };
  request_ = reader_.request(items.size(), read, [this] { wakeup_.signal(); }, now);
  return true;
}

}  // namespace cuckood::store
