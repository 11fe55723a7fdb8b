#include "store/eviction/shadows.hpp"

#include <algorithm>
#include <cmath>

namespace cuckood::store {
namespace {

// A rule is followed once it has won more often than chance would have it. Its lead stays between
// 0 and a cap, so that neither a long success nor a long failure outlasts a change in the traffic.
constexpr double kLeadNeeded = 8;
constexpr double kMostLead = 32;
// Shadows learn that a bet has failed only when the reads come, which is too late for the items
// that they come for. So a bet is also off when this much has been written without a win.
constexpr double kLongestDrought = 1.0 / 16;
constexpr double kDroughtThatVoidsLead = 1.0 / 4;
// Blind writes are given up on only while this much of them goes unread in a period. Misses that
// were not noticed make a few refills look like blind writes.
constexpr double kWasteSeen = 0.005;
// A rule that saves this part of what the best one does is preferred, if it is more cautious.
constexpr double kAsGood = 0.95;

// While no new item comes in, no rule can do better than another, and the shadows may rest. By then
// they have seen each of their items a few times.
constexpr std::size_t kEventsBeforeRest = 8192;

}  // namespace

Shadows::Shadows(double cache_bytes) : cache_bytes_{cache_bytes} {
  for (const Rule& rule : kAdaptiveRules) caches_.emplace_back(rule);
}

bool Shadows::can_rest_through(const Event& event) {
  if (event.is_new_item) events_until_rest_ = kEventsBeforeRest;
  if (event.kind == Event::Kind::kNothing) return true;
  // A shadow that missed a deletion would keep an item that it should not have.
  if (events_until_rest_ == 0) return event.kind != Event::Kind::kErase;
  --events_until_rest_;
  return false;
}

// The shadows have left the processor's cache by now, so each takes the whole batch in its turn.
void Shadows::play(std::span<Event> events, double time) {
  std::size_t kept = 0;
  for (const Event& event : events) {
    if (!can_rest_through(event)) events[kept++] = event;
  }
  events = events.first(kept);
  fade(time);
  std::array<Findings, Sampler::kBatchEvents> found;
  for (std::size_t i = 0; i < caches_.size(); ++i) {
    caches_[i].prefetch(events);
    for (std::size_t at = 0; const Event& event : events) {
      found[at++][i] = caches_[i].play(event, Sampler::share_of(event.bytes, cache_bytes_));
    }
  }
  for (std::size_t at = 0; at < events.size(); ++at) {
    if (events[at].is_read()) score(found[at], time);
  }
}

void Shadows::score(const Findings& found, double time) {
  // A miss comes without a size. But if it matters, some shadow has the item.
  const auto [least, bytes] = std::ranges::minmax(found);
  if (least != 0 || bytes == 0) return;

  const double weight = Sampler::items_behind(bytes, cache_bytes_);
  weights_ += weight;
  squared_weights_ += weight * weight;
  const double usual_weight = squared_weights_ / weights_;
  for (std::size_t i = 1; i < caches_.size(); ++i) {
    const bool hit = found[i] != 0;
    if (hit == (found.front() != 0)) continue;
    Record& record = records_[i];
    const double saved = hit ? weight : -weight;
    if (time - record.last_won_at > kDroughtThatVoidsLead) record = {};
    record.lead = std::clamp(record.lead + saved / usual_weight, 0.0, kMostLead);
    record.misses_saved = record.lead == 0 ? 0 : std::max(record.misses_saved + saved, 0.0);
    if (hit) record.last_won_at = time;
  }
}

void Shadows::fade(double time) {
  constexpr double kPeriod = 1.0 / 8;
  constexpr double kKept = 0.9;
  if (time - faded_at_ < kPeriod) return;
  const double kept = std::pow(kKept, (time - faded_at_) / kPeriod);
  wasted_waits_ = caches_.front().take_wasted_waits();
  faded_at_ = time;
  weights_ *= kept;
  squared_weights_ *= kept;
  for (Record& record : records_) {
    record.misses_saved *= kept;
    record.lead *= kept;
  }
}

void Shadows::remove_expired(Now now) {
  for (Simulator& cache : caches_) cache.remove_expired(now);
}

const Rule& Shadows::choice(double time, bool may_bet) const {
  std::array<double, kAdaptiveRules.size()> merits{};
  for (std::size_t i = 0; i < merits.size(); ++i) {
    const Record& record = records_[i];
    if (kAdaptiveRules[i].bets && !may_bet) continue;
    // Giving up on blind writes always seems to pay until their readers come.
    if (!kAdaptiveRules[i].waits_for_readers() && wasted_waits_ < kWasteSeen) continue;
    if (record.lead >= kLeadNeeded && time - record.last_won_at <= kLongestDrought) {
      merits[i] = record.misses_saved;
    }
  }
  const auto is_as_good = [best = std::ranges::max(merits)](double merit) {
    return merit >= best * kAsGood;
  };
  return kAdaptiveRules[std::ranges::find_if(merits, is_as_good) - merits.begin()];
}

}  // namespace cuckood::store
