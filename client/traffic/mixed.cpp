#include <cmath>

#include "client/traffic/workloads.hpp"

namespace cuckood::traffic {
namespace {

class Mixer {
 public:
  Mixer(std::size_t cache_bytes, std::uint64_t seed)
      : random_{~seed},
        make_{cache_bytes, seed},
        largest_{static_cast<double>(cache_bytes) / 300} {}

  Workload mix() && {
    for (auto phases = 3 + random_.below(3); phases != 0; --phases) add_phase();
    return std::move(workload_);
  }

 private:
  double between(double least, double most) { return least + (most - least) * random_.fraction(); }

  Keys keys_of_any_size() {
    // From so small that 300,000 fit to so large that 300 do.
    const double size = largest_ / std::pow(1000, random_.fraction());
    const double spread = random_.chance(0.5) ? 1 : between(1, 3);
    return make_.new_keys(static_cast<std::size_t>(size / spread),
                          static_cast<std::size_t>(size * spread));
  }

  // memcached is at its best while sizes stay the same, so they mostly do.
  Keys keys() {
    return sizes_vary_ ? keys_of_any_size() : make_.new_keys(popular_.least, popular_.most);
  }

  Phase zipf(double requests) { return make_.zipf(popular_, exponent_, popular_amount_, requests); }

  // Alone, or amid reads of popular keys or of a working set.
  void add(Phase phase) {
    if (random_.chance(0.25)) {
      phase = blend(zipf(between(3, 12)), std::move(phase));
    } else if (random_.chance(0.15)) {
      const double share = between(0.1, 0.6);
      phase = blend(make_.passes(popular_, share, 4 + random_.below(12)), std::move(phase));
    }
    workload_.measure(std::move(phase));
  }

  void add_phase() {
    const Keys fresh = keys();
    const Arrival arrival = random_.chance(0.6) ? Arrival::kWritten : Arrival::kMissed;
    const double amount = between(1, 4);
    const double share = between(0.05, 0.8);
    switch (random_.below(10)) {
      case 0:
        return add(make_.recent(fresh, arrival, amount, share));
      case 1:
        return add(make_.once(fresh, arrival, amount, share));
      case 2:
        return add_interrupted_burst(fresh, arrival, share * 0.7);
      case 3:
        return add(make_.burst(fresh, arrival, share));
      case 4:
        return add(make_.passes(fresh, share, 3));
      case 5:
        return add(make_.unread(fresh, arrival, amount));
      case 6:
        return add_logins(fresh, arrival);
      default:
        workload_.measure(zipf(between(3, 12)));
    }
  }

  void add_interrupted_burst(Keys keys, Arrival arrival, double share) {
    const std::size_t count = make_.count(keys, share);
    add(arrive(keys, arrival, count));
    workload_.measure(zipf(between(0.1, 1.5)));
    workload_.measure(read_each(keys, count));
  }

  void add_logins(Keys pages, Arrival arrival) {
    const Keys users =
        make_.new_keys(std::max<std::size_t>(pages.least / (4 + random_.below(100)), 10));
    const std::size_t count = std::min(make_.count(users, 0.01), 100 + random_.below(2000));
    workload_.measure(arrive(users, arrival, count));
    add(make_.pages(pages, between(0.3, 2.5)));
    workload_.measure(read_each(users, count));
  }

  Random random_;
  Composer make_;
  const double largest_;
  const bool sizes_vary_ = random_.chance(0.35);
  const Keys popular_ = keys_of_any_size();
  const double exponent_ = between(0.6, 1.2);
  const double popular_amount_ = between(1.5, 15);
  Workload workload_;
};

}  // namespace

Workload mixed_workload(std::size_t cache_bytes, std::uint64_t seed) {
  return Mixer{cache_bytes, seed}.mix();
}

}  // namespace cuckood::traffic
