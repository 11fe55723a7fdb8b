#include "store/eviction/regret.hpp"

#include <algorithm>
#include <cmath>

namespace cuckood::store {

void Regret::add(Hash hash, double bytes) {
  const std::scoped_lock lock{mutex_};
  const double bytes_per_key = bytes_per_key_;
  evicted_ += static_cast<std::uint32_t>(std::lround(std::max(bytes / bytes_per_key, 1.0)));
  keys_[hash % keys_.size()] = {fingerprint_of(hash), evicted_,
                                static_cast<float>(std::max(bytes_per_key / bytes, 1.0))};
}

void Regret::count(Hash hash) {
  const std::scoped_lock lock{mutex_};
  Evicted& key = keys_[hash % keys_.size()];
  if (key.fingerprint != fingerprint_of(hash)) return;
  key.fingerprint = 0;
  for (std::size_t i = 0; i < kDistances.size(); ++i) {
    if (evicted_ - key.at < kDistances[i]) misses_[i] += key.items;
  }
}

double Regret::value() const {
  double best = 0;
  for (std::size_t i = 0; i < kDistances.size(); ++i)
    best = std::max(best, misses_[i] / kDistances[i]);
  return best;
}

void Regret::fade(double part_kept) {
  const std::scoped_lock lock{mutex_};
  for (Relaxed<double>& misses : misses_) misses = misses * part_kept;
}

}  // namespace cuckood::store
