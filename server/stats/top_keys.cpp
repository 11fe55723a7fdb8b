#include "server/stats/top_keys.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

namespace cuckood::server {
namespace {

constexpr double kKeptPerTick = 0.85;
// A steady rate adds up to this many seconds' worth, half way through a tick.
constexpr double kWindowSeconds = (1 / (1 - kKeptPerTick) - 0.5) / store::kTicksPerSecond;
constexpr double kSamplesPerSecond = 1000;

double kept_between(store::Tick then, store::Tick now) {
  return then < now ? std::pow(kKeptPerTick, now - then) : 1;
}

}  // namespace

void TopKeys::sample(const store::Key& key, std::size_t amount, store::Tick now) {
  const std::scoped_lock lock{mutex_};
  if (now != sampled_at_) {
    const double kept = kept_between(std::exchange(sampled_at_, now), now);
    total_ *= kept;
    for (Tally& tally : tallies_) tally = {tally.hash, tally.most * kept, tally.least * kept};
    unsampled_ = amount;  // The rest belongs to an earlier time, perhaps long past.
  }

  auto* tally = std::ranges::find(tallies_, key.hash, &Tally::hash);
  if (tally == tallies_.end()) {
    tally = std::ranges::min_element(tallies_, {}, &Tally::most);
    *tally = {key.hash, tally->most, 0};
    keys_[tally - tallies_.begin()] = key.text;
  }
  const auto weight = static_cast<double>(std::exchange(unsampled_, 0));
  tally->most += weight;
  tally->least += weight;
  total_ += weight;

  // Even gaps could fall in step with a client that asks for the same keys in turn.
  const auto usual_gap = static_cast<std::size_t>(total_ / kWindowSeconds / kSamplesPerSecond);
  gap_ = random_.next() % (2 * usual_gap + 1);
}

TopKeys::Reading TopKeys::read(store::Tick now) const {
  const std::scoped_lock lock{mutex_};
  const double to_rate = kept_between(sampled_at_, now) / kWindowSeconds;
  Reading reading{.total_per_second = total_ * to_rate};
  for (std::size_t i = 0; i < kKeys; ++i) {
    if (tallies_[i].least > 0) reading.keys.push_back({keys_[i], tallies_[i].least * to_rate});
  }
  return reading;
}

TopKeys::Reading leaders_of(const std::vector<TopKeys::Reading>& readings, std::size_t count) {
  TopKeys::Reading all;
  std::map<std::string_view, double> sums;
  for (const TopKeys::Reading& reading : readings) {
    all.total_per_second += reading.total_per_second;
    for (const TopKeys::Share& share : reading.keys) sums[share.key] += share.per_second;
  }
  const double least = std::max(all.total_per_second / 100, 0.5);
  for (const auto& [key, per_second] : sums) {
    if (per_second >= least) all.keys.push_back({std::string{key}, per_second});
  }
  std::ranges::sort(all.keys, std::greater{}, &TopKeys::Share::per_second);
  all.keys.resize(std::min(all.keys.size(), count));
  return all;
}

}  // namespace cuckood::server
