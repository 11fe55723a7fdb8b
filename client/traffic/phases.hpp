#pragma once

#include <functional>
#include <string>

#include "client/traffic/player.hpp"
#include "client/traffic/random.hpp"

namespace cuckood::traffic {

// One kind of traffic, as numbered steps.
struct Phase {
  std::string title;
  std::size_t steps = 0;
  std::function<void(Player&, std::size_t)> step;

  Score play(Player& player) const;
};

// Keys that no other Keys shares. Each has a fixed size, log-uniform from `least` to `most`.
struct Keys {
  std::uint64_t first = 0;
  std::size_t least = 0;
  std::size_t most = 0;

  [[nodiscard]] Object operator[](std::size_t number) const;
};

// How a new key gets into the cache.
enum class Arrival : std::uint8_t { kWritten, kMissed };

// The shape of a production cluster.
struct Cluster {
  int number;
  std::size_t bytes;  // Of a key and its value, on average.
  double exponent;    // Of its Zipf distribution.
  double writes;      // As a share of the requests,
  double strangers;   // as are those for a key that is used only once.
};

// Makes phases for a cache of one size. Amounts are in caches' worth: 0.25 is a quarter of it.
class Composer {
 public:
  Composer(std::size_t cache_bytes, std::uint64_t seed)
      : cache_bytes_{static_cast<double>(cache_bytes)}, random_{seed} {}

  Keys new_keys(std::size_t least, std::size_t most);
  Keys new_keys(std::size_t size) { return new_keys(size, size); }
  // How many such items make up that amount.
  [[nodiscard]] std::size_t count(const Keys& keys, double amount) const;

  // `requests` is also an amount: 15 makes 15 for each item that fits.
  Phase zipf(Keys keys, double exponent, double amount, double requests);
  Phase cluster(const Cluster& shape, double amount, double requests);
  // New keys that nobody comes back for: a flood if they are written, a scan if they are missed.
  [[nodiscard]] Phase unread(Keys keys, Arrival arrival, double amount) const;
  // For each new key, one read among the newest.
  Phase recent(Keys keys, Arrival arrival, double amount, double window);
  // Each new key is read once, after a delay.
  [[nodiscard]] Phase once(Keys keys, Arrival arrival, double amount, double delay) const;
  // New keys are all stored, and then all read.
  [[nodiscard]] Phase burst(Keys keys, Arrival arrival, double amount) const;
  // Each key is missed, and every other one is read again soon.
  [[nodiscard]] Phase pages(Keys keys, double amount) const;
  // Reads of one set of keys, each time in a new order.
  Phase passes(Keys keys, double amount, std::size_t times);
  // Reads of one set of keys, always in the same order.
  [[nodiscard]] Phase loop(Keys keys, double amount, std::size_t times) const;

 private:
  double cache_bytes_;
  Random random_;
  std::uint64_t key_sets_ = 0;
};

// The first `count` keys, once each.
Phase arrive(Keys keys, Arrival arrival, std::size_t count);
Phase read_each(Keys keys, std::size_t count);

// Both at the same time, from start to end.
Phase blend(Phase one, Phase other);

}  // namespace cuckood::traffic
