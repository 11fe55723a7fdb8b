#include "store/shard/shard_policy.hpp"

namespace cuckood::store {

void ShardPolicy::note_miss(const Key& key) {
  if (++tally(key.tenant).misses == kMostReadsTallied) hand_over_tally(key.tenant);
  recent_misses_[key.hash % kRecentMisses] = miss_fingerprint(key.hash);
  hand_over_if_known(Event::Kind::kMiss, key.hash, key.tenant);
  note_regret(key);
}

void ShardPolicy::hand_over_new(Resident stored, Arrival arrival) {
  using enum Event::Kind;
  // Only now that its size is known may the key turn out to be in the sample. Its miss was then
  // not handed over, so this event must stand for the read too.
  const Event::Kind refill = sampler(stored.tenant).has_picked(stored.hash) ? kRefill : kRead;
  hand_over(arrival.follows_miss ? refill : kBlindWrite, stored, true);
}

void ShardPolicy::hand_over(Event event, TenantId tenant) {
  event.tally = std::exchange(tally(tenant), {});
  event.at = pool_.stamp();
  sampler(tenant).add(event);
}

void ShardPolicy::hand_over_tally(TenantId tenant) {
  const auto [hits, misses] = tally(tenant);
  if (hits != 0 || misses != 0) hand_over({.kind = Event::Kind::kNothing}, tenant);
}

void ShardPolicy::hand_over(Event::Kind kind, Resident resident, bool is_new_item) {
  last_read_ = 0;
  hand_over({resident.hash, static_cast<std::uint32_t>(resident.bytes), resident.item.expiry, kind,
             is_new_item, resident.place()},
            resident.tenant);
}

// A hot key would otherwise have every worker queue up to say the same thing.
void ShardPolicy::hand_over_read(Resident read) {
  repeats_ = read.hash == last_read_ ? std::min<unsigned>(repeats_ + 1, Placement::kMostReads) : 0;
  if (repeats_ == Placement::kMostReads) return;
  hand_over(Event::Kind::kRead, read);
  last_read_ = read.hash;
}

void ShardPolicy::hand_over_if_known(Event::Kind kind, Hash hash, TenantId tenant) {
  if (sampler(tenant).has_picked(hash)) hand_over({.hash = hash, .kind = kind}, tenant);
}

void ShardPolicy::flush() {
  ghosts.clear();
  reads_ = {};
  tallies_ = {};
}

}  // namespace cuckood::store
