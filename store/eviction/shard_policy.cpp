#include "store/eviction/shard_policy.hpp"

namespace cuckood::store {

void ShardPolicy::note_miss(Hash hash) {
  if (++reads_.misses == kMostReadsTallied) hand_over_tally();
  recent_misses_[hash % kRecentMisses] = miss_fingerprint(hash);
  hand_over_if_known(Event::Kind::kMiss, hash);
}

void ShardPolicy::hand_over_new(Resident stored, Arrival arrival) {
  using enum Event::Kind;
  // Only now that its size is known may the key turn out to be in the sample. Its miss was then
  // not handed over, so this event must stand for the read too.
  const Event::Kind refill = policy_.sampler().has_picked(stored.hash) ? kRefill : kRead;
  hand_over(arrival.follows_miss ? refill : kBlindWrite, stored, true);
}

void ShardPolicy::hand_over(Event event) {
  event.tally = std::exchange(reads_, {});
  event.at = pool_.stamp();
  policy_.sampler().add(event);
}

void ShardPolicy::hand_over_tally() {
  if (reads_.hits != 0 || reads_.misses != 0) hand_over({.kind = Event::Kind::kNothing});
}

void ShardPolicy::hand_over(Event::Kind kind, Resident resident, bool is_new_item) {
  last_read_ = 0;
  hand_over({resident.hash, static_cast<std::uint32_t>(resident.bytes), resident.item.expiry, kind,
             is_new_item, resident.place()});
}

// A hot key would otherwise have every worker queue up to say the same thing.
void ShardPolicy::hand_over_read(Resident read) {
  repeats_ = read.hash == last_read_ ? std::min<unsigned>(repeats_ + 1, Placement::kMostReads) : 0;
  if (repeats_ == Placement::kMostReads) return;
  hand_over(Event::Kind::kRead, read);
  last_read_ = read.hash;
}

void ShardPolicy::hand_over_if_known(Event::Kind kind, Hash hash) {
  if (policy_.sampler().has_picked(hash)) hand_over({.hash = hash, .kind = kind});
}

void ShardPolicy::flush() {
  ghosts.clear();
  reads_ = {};
}

}  // namespace cuckood::store
