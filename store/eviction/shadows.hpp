#pragma once

#include <vector>

#include "store/eviction/sampler.hpp"
#include "store/eviction/simulator.hpp"

namespace cuckood::store {

// One simulator for each of the adaptive rules, all given the same sample of the keys, and the
// choice among those rules. Times are counted in caches' worth of new items. Not thread-safe.
class Shadows {
 public:
  explicit Shadows(double cache_bytes);

  void resize(double cache_bytes) { cache_bytes_ = cache_bytes; }
  // At most a batch of them, which it may change.
  void play(std::span<Event> events, double time);
  void remove_expired(Now now);

  [[nodiscard]] const Rule& choice(double time, bool may_bet) const;

 private:
  // How a rule has lately done beside the most cautious one.
  struct Record {
    double misses_saved = 0;
    double lead = 0;  // Wins less losses, within a limit.
    double last_won_at = 0;
  };

  // For each shadow, the size of the item that a read found there, or 0.
  using Findings = std::array<std::size_t, kAdaptiveRules.size()>;

  [[nodiscard]] bool can_rest_through(const Event& event);
  void score(const Findings& found, double time);
  void fade(double time);

  double cache_bytes_;
  std::vector<Simulator> caches_;
  std::array<Record, kAdaptiveRules.size()> records_;
  // Of the reads on which the rules differed, each counted as many times as it stands for.
  double weights_ = 0;
  double squared_weights_ = 0;
  double wasted_waits_ = 0;  // By the most cautious rule, in the last period.
  double faded_at_ = 0;
  std::size_t events_until_rest_ = 0;
};

}  // namespace cuckood::store
