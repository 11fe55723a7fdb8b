#include <array>
#include <cmath>

#include "client/traffic/workloads.hpp"

namespace cuckood::traffic {
namespace {

// From the statistics that Twitter publishes with its cache traces (Yang et al., OSDI 2020). The
// share of strangers is a cluster's one-hit-wonder ratio over its mean frequency.
constexpr std::array kClusters{
    Cluster{4, 2506, 1.10, 0.07, 0.011},  Cluster{7, 1953, 1.07, 0.18, 0},
    Cluster{12, 1074, 0.30, 0.80, 0.626}, Cluster{13, 4310, 0.46, 0.62, 0.402},
    Cluster{14, 510, 1.30, 0.13, 0.003},  Cluster{19, 143, 0.74, 0.25, 0.016},
    Cluster{26, 1867, 0.63, 0.29, 0},     Cluster{29, 835, 1.23, 0.13, 0.010},
    Cluster{34, 355, 1.14, 0.06, 0},      Cluster{37, 20'206, 0.43, 0.37, 0.039}};

class Mixer {
 public:
  Mixer(std::size_t cache_bytes, std::uint64_t seed)
      : random_{~seed},
        make_{cache_bytes, seed},
        largest_{static_cast<double>(cache_bytes) / 300} {}

  Workload phases() && {
    for (auto phases = 3 + random_.below(3); phases != 0; --phases) add_phase();
    return std::move(workload_);
  }

  Workload streams() && {
    Phase all = stream();
    for (auto more = 1 + random_.below(3); more != 0; --more) all = blend(std::move(all), stream());
    return std::move(workload_.measure(std::move(all)));
  }

  Workload clusters() && {
    Phase all = cluster();
    for (auto more = random_.below(3); more != 0; --more) all = blend(std::move(all), cluster());
    return std::move(workload_.measure(std::move(all)));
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

  Phase stream() {
    const Keys keys = keys_of_any_size();
    const Arrival arrival = random_.chance(0.6) ? Arrival::kWritten : Arrival::kMissed;
    const double amount = 4 / std::pow(20, random_.fraction());
    const double delay = amount * between(0.01, 0.25);
    const double extent = between(0.05, 0.6);
    const double exponent = between(0.6, 1.2);
    const double requests = between(2, 10);
    switch (random_.below(6)) {
      case 0:
        return make_.recent(keys, arrival, amount, delay);
      case 1:
        return make_.once(keys, arrival, amount, delay);
      case 2:
        return make_.unread(keys, arrival, amount);
      case 3:
        return make_.passes(keys, extent, static_cast<std::size_t>(requests));
      default:
        return make_.zipf(keys, exponent, 3 * amount, requests);
    }
  }

  Phase cluster() {
    const Cluster& shape = kClusters[random_.below(kClusters.size())];
    const double amount = between(0.5, 8);
    return make_.cluster(shape, amount, between(3, 10));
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
  constexpr std::array kKinds{&Mixer::clusters, &Mixer::phases, &Mixer::streams, &Mixer::phases,
                              &Mixer::streams};
  return (Mixer{cache_bytes, seed}.*kKinds[seed % kKinds.size()])();
}

}  // namespace cuckood::traffic
