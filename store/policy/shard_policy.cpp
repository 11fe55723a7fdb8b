#include "store/policy/shard_policy.hpp"

namespace cuckood::store {
namespace {

std::uint16_t miss_fingerprint(Hash hash) { return static_cast<std::uint16_t>(hash >> 16 | 1); }

}  // namespace

void ShardPolicy::note_miss(Hash hash) {
  recent_misses_[hash % kRecentMisses] = miss_fingerprint(hash);
  hand_over_if_known(Event::Kind::kMiss, hash);
}

Arrival ShardPolicy::arrival_of(Hash hash) {
  std::uint16_t& miss = recent_misses_[hash % kRecentMisses];
  const bool follows_miss = miss == miss_fingerprint(hash);
  if (follows_miss) miss = 0;
  return {follows_miss, ghosts.recall(hash)};
}

void ShardPolicy::note_new(Resident stored, Arrival arrival) {
  using enum Event::Kind;
  tally_.new_items += stored.bytes;
  tally_.magnitudes += stored.bytes * History::magnitude_of(stored.bytes);
  if (arrival.is_near_miss()) tally_.near_misses += stored.bytes;
  report_if_due();
  if (!is_sampled(stored)) return;
  // Only now that its size is known may the key turn out to be in the sample.
  const Event::Kind refill = policy_.sampler().has_picked(stored.hash) ? kRefill : kRead;
  hand_over(arrival.follows_miss ? refill : kBlindWrite, stored, true);
}

void ShardPolicy::note_first_read(std::size_t bytes) {
  tally_.first_reads += bytes;
  report_if_due();
}

void ShardPolicy::hand_over(Event::Kind kind, Resident resident, bool is_new_item) {
  last_read_ = 0;
  policy_.sampler().add({resident.hash, static_cast<std::uint32_t>(resident.bytes),
                         resident.item.expiry, kind, is_new_item});
}

// A hot key would otherwise have every worker queue up to say the same thing.
void ShardPolicy::hand_over_read(Resident read) {
  repeats_ = read.hash == last_read_ ? std::min(repeats_ + 1, Standing::kMostReads) : 0;
  if (repeats_ == Standing::kMostReads) return;
  hand_over(Event::Kind::kRead, read);
  last_read_ = read.hash;
}

void ShardPolicy::hand_over_if_known(Event::Kind kind, Hash hash) {
  if (policy_.sampler().has_picked(hash)) policy_.sampler().add({.hash = hash, .kind = kind});
}

std::optional<Placement> ShardPolicy::judge(const Plan& plan, Resident oldest) {
  const auto place = plan.judge(standing_of(oldest));
  if (place) return place;
  if (plan.leaves_ghosts()) ghosts.remember(oldest.hash);
  tally_.evictions += oldest.bytes;
  report_if_due();
  return std::nullopt;
}

void ShardPolicy::report_if_due() {
  if (tally_.new_items + tally_.first_reads + tally_.evictions < kPageBytes) return;
  policy_.note(std::exchange(tally_, {}), pool_.stamp());
}

void ShardPolicy::flush() {
  ghosts.clear();
  tally_ = {};
}

}  // namespace cuckood::store
