#include "store/eviction/usage.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace cuckood::store {

Usage::Usage(double cache_bytes, double keys_that_fit)
    : cache_bytes_{cache_bytes},
      keys_that_fit_{keys_that_fit},
      sets_(std::bit_ceil(static_cast<std::size_t>(keys_that_fit))) {
  ages_kept_.fill(kEpochsToldApart);
}

// An item may be larger than a tenant's part of the cache, but can push out no more than all of it.
double Usage::share_of(double bytes) const {
  return std::min(std::max(bytes / cache_bytes_, 1 / keys_that_fit_), 1.0);
}

double Usage::item_bytes(std::size_t band) const {
  const auto middle = static_cast<double>(kFirstBandEnd / 2 << 2 * band);
  return bands_[band].item_bytes != 0 ? bands_[band].item_bytes : middle;
}

double Usage::share_of_writes(Queue queue) const {
  return (*this)[queue].keys()[1] * share_of(item_bytes(queue.band())) * kEpochsPerTurnover;
}

double Usage::share_read() const {
  float arrivals = 1;
  float hits = 0;
  double expected = 0;
  for (const Queue queue : kQueues) {
    if (queue.stage() == Stage::kMain || bands_[queue.band()].item_bytes == 0) continue;
    const Reuse& reuse = (*this)[queue];
    arrivals += reuse.lately().arrivals;
    hits += reuse.lately().hits;
    expected += reuse.lately().arrivals * reuse.chance_between(0, lru_age_);
  }
  return std::max<double>(hits, expected) / arrivals;
}

Reuse& Usage::class_of(const Key& key) {
  Band& band = bands_[key.queue.band()];
  return key.is_read_once ? band.read_once
                          : band.stages[static_cast<std::size_t>(key.queue.stage())];
}

std::int64_t Usage::epochs_since_eviction(const Key& key) const {
  if (!key.is_in_class) return INT64_MAX;
  return std::int64_t{std::min(now_ - key.used_at, kEpochsToldApart)} - ages_kept_[key.queue];
}

void Usage::note(const Event& event) {
  using enum Event::Kind;
  if (event.kind == kNothing) return;
  has_seen_expiry_ |= !event.expiry.is_never();
  const auto fingerprint = static_cast<std::uint32_t>(event.hash >> 32 | 1);
  Set& set = sets_[event.hash & (sets_.size() - 1)];
  Key* const key = std::ranges::find(set, fingerprint, &Key::fingerprint);
  const bool is_known = key != set.end();
  if (is_known) {
    key->expiry = event.expiry;
    if (event.kind != kTouch) take_out_of_class(*key, event.is_read());
  }
  if (event.bytes == 0 || event.kind == kTouch) return;
  if (event.kind == kErase) return pass_time(-share_of(event.bytes), event.at);
  const auto staleness = [this](const Key& each) { return epochs_since_eviction(each); };
  follow(is_known ? *key : *std::ranges::max_element(set, {}, staleness), fingerprint, event);
  if (event.is_new_item) pass_time(share_of(event.bytes), event.at);
}

void Usage::follow(Key& key, std::uint32_t fingerprint, const Event& event) {
  const bool has_come_back =
      key.fingerprint == fingerprint && event.is_new_item && event.kind != Event::Kind::kBlindWrite;
  take_out_of_class(key, false);
  const bool is_hit = event.is_read() && !event.is_new_item;
  const Stage stage = is_hit && event.place.reads > 1 ? Stage::kMain : event.place.stage;
  key = {fingerprint,
         now_,
         event.expiry,
         Queue{stage, band_of(event.bytes)},
         is_hit && stage != Stage::kMain,
         true};
  class_of(key).add(now_, has_come_back);

  double& mean = bands_[key.queue.band()].item_bytes;
  if (mean == 0) mean = event.bytes;
  if (event.is_new_item) mean += (event.bytes - mean) / kEpochsPerTurnover;
}

void Usage::take_out_of_class(Key& key, bool is_read) {
  if (std::exchange(key.is_in_class, false)) class_of(key).remove(key.used_at, now_, is_read);
}

void Usage::remove_expired(Now now) {
  if (!has_seen_expiry_) return;
  for (Set& set : sets_) {
    for (Key& key : set) {
      if (!key.is_in_class || !key.expiry.has_passed(now)) continue;
      if (epochs_since_eviction(key) <= 0) pass_time(-share_of(item_bytes(key.queue.band())), 0);
      take_out_of_class(key, false);
    }
  }
}

// Items that take the room of deleted or expired ones push nothing out, so they take no time.
void Usage::pass_time(double share, Stamp now) {
  epoch_progress_ =
      std::max(epoch_progress_ + share * kEpochsPerTurnover, -double{kEpochsPerTurnover});
  while (epoch_progress_ >= 1) {
    --epoch_progress_;
    epoch_starts_[++now_ % kEpochsToldApart] = now;
    for (Band& band : bands_) {
      if (band.item_bytes == 0) continue;
      for (Reuse& each : band.stages) each.begin_epoch(now_);
      band.read_once.begin_epoch(now_);
    }
    measure_lru();
  }
}

void Usage::measure_lru() {
  for (Band& band : bands_) band.lru_share = 0;
  double room = 1;
  for (std::size_t range = 0; range < kAges.size() && room > 0; ++range) {
    std::array<double, kBands> shares{};
    double total = 0;
    for (std::size_t i = 0; i < kBands; ++i) {
      if (bands_[i].item_bytes == 0) continue;
      std::uint32_t keys = bands_[i].read_once.keys()[range];
      for (const Reuse& each : bands_[i].stages) keys += each.keys()[range];
      shares[i] = keys * share_of(bands_[i].item_bytes);
      total += shares[i];
    }
    const double part_that_fits = total > room ? room / total : 1;
    for (std::size_t i = 0; i < kBands; ++i) bands_[i].lru_share += shares[i] * part_that_fits;
    room -= total;
    lru_age_ = kAges[range];
  }
}

Epoch Usage::age_of_head(Queue queue, const QueueShapes& queues) const {
  const auto ages = std::views::iota(Epoch{0}, std::min(now_, kEpochsToldApart));
  const auto began_after_head = [&](Epoch age) {
    const Stamp start = epoch_starts_[(now_ - age) % kEpochsToldApart];
    return age_of(start, queues.now) < queues.shapes[queue].age;
  };
  return static_cast<Epoch>(std::ranges::partition_point(ages, began_after_head) - ages.begin());
}

void Usage::note_heads(const QueueShapes& queues) {
  if (std::exchange(heads_noted_at_, now_) == now_) return;
  for (const Queue queue : kQueues) ages_kept_[queue] = age_of_head(queue, queues);
}

}  // namespace cuckood::store
