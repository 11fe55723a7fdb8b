#include "store/disk_upkeep.hpp"

namespace cuckood::store {

bool DiskUpkeep::step(Now now) {
  const bool has_rescued = rescue_step(now);
  return purge_step(now) || has_rescued;
}

bool DiskUpkeep::advance(Round& round, FlashTier::Which which, Read read, Now now) {
  // Clients' reads wait behind these.
  constexpr std::size_t kReadsAtOnce = 16;
  if (round.request && !round.request->is_done()) {
    if (!round.request->is_hopeless(now)) return false;
    round.has_gaps = true;
  }
  round.request.reset();
  if (!round.next) return true;

  std::vector<FlashTier::Location> items;
  round.next = tier_.list(which, *round.next, kReadsAtOnce, now, items);
  if (items.empty()) return true;
  const auto read_one = [read = std::move(read), items](std::size_t number,
                                                        const DiskBuffer& buffer) {
    read(items[number], buffer);
  };
  round.request = reader_.request(items.size(), read_one, [this] { wakeup_.signal(); }, now);
  return true;
}

bool DiskUpkeep::is_rescue_due() {
  constexpr double kLapsPerRound = 1.0 / 32;
  // Rescuing an item takes the room of a new one. At this share, it triples the writes at most.
  constexpr std::uint64_t kMostLivePercent = 55;
  if (tier_.laps() < next_rescue_at_) return false;
  next_rescue_at_ = tier_.laps() + kLapsPerRound;
  const FlashCounts counts = tier_.stats().first;
  return tier_.laps() > 0.75 &&
         counts["extstore_bytes_used"] * 100 < counts["extstore_limit_maxbytes"] * kMostLivePercent;
}

bool DiskUpkeep::rescue_step(Now now) {
  if (rescue_.is_over()) {
    if (!is_rescue_due()) return false;
    rescue_ = {.next = 0};
  }
  return advance(rescue_, FlashTier::Which::kEndangered,
                 std::bind_front(&FlashReader::rescue, &reader_), now);
}

bool DiskUpkeep::purge_step(Now now) {
  DeletedPrefixes& rules = tier_.deleted_prefixes();
  if (purge_.is_over()) {
    if (rules.size() < DeletedPrefixes::kMostRules / 2) return false;
    rules_being_purged_ = rules.finished();
    purge_ = {.next = 0};
  }
  const auto check = [&tier = tier_, now](const FlashTier::Location& at, const DiskBuffer& buffer) {
    if (const auto start = tier.read_start(at, 0, buffer, now))
      tier.drop_if_deleted(at, start->key);
  };
  const bool worked = advance(purge_, FlashTier::Which::kAll, check, now);
  if (purge_.is_over() && !purge_.has_gaps) rules.forget_finished(rules_being_purged_);
  return worked;
}

}  // namespace cuckood::store
