#include "client/bench/versions.hpp"

#include <algorithm>

namespace cuckood::bench {
namespace {

std::uint64_t keys_to_follow(const Workload& workload) {
  // A value of the user's has no place for a version.
  if (!workload.verify || workload.values) return 0;
  return std::min(workload.trace ? workload.trace->size() : workload.keys, Versions::kMostKeys);
}

}  // namespace

Versions::Versions(const Workload& workload)
    : first_{static_cast<std::uint64_t>(std::chrono::system_clock::now().time_since_epoch() /
                                        std::chrono::microseconds{1})},
      keys_(keys_to_follow(workload)) {}

std::uint64_t Versions::begin_write(std::uint64_t key) {
  if (key >= keys_.size()) return 0;
  const std::scoped_lock lock{mutex_for(key)};
  Key& known = keys_[key];
  if (known.writes_in_flight++ == 0) known.newest = std::max(known.newest + 1, first_);
  return known.newest;
}

void Versions::end_write(std::uint64_t key, std::uint64_t version, bool was_applied) {
  if (key >= keys_.size()) return;
  const std::scoped_lock lock{mutex_for(key)};
  --keys_[key].writes_in_flight;
  if (was_applied) keys_[key].oldest_allowed = version;
}

std::uint64_t Versions::oldest_allowed(std::uint64_t key) {
  if (key >= keys_.size()) return 0;
  const std::scoped_lock lock{mutex_for(key)};
  return keys_[key].oldest_allowed;
}

}  // namespace cuckood::bench
