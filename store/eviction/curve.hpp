#pragma once

#include <deque>

#include "store/base/config.hpp"
#include "store/eviction/sampler.hpp"
#include "store/eviction/simulator.hpp"

namespace cuckood::store {

// The share of recent reads that would have hit in RAM, with other amounts of it.
struct CurveReading {
  static constexpr std::array kPercents{25, 50, 100, 200, 400};
  static constexpr std::size_t kPresentSize = 2;

  std::array<double, kPercents.size()> hit_ratios{};
  std::uint64_t reads = 0;
  std::uint64_t sampled_reads = 0;
  std::uint32_t seconds = 0;  // Over which those came.
  bool has_enough_samples = false;
};

// Simulates the cache at other sizes, on the sampled keys. Not thread-safe.
//
// The real cache's hits are counted in full, and the sample only estimates how many more or fewer
// another size would have had. So a few hot keys, which hit at every size, add no error.
class Curve {
 public:
  Curve(Eviction mode, bool evicts, double cache_bytes, double sampled_bytes);

  // The second is what the Sampler was started with.
  void resize(double cache_bytes, double sampled_bytes);
  void play(std::span<const Event> events, Now now);
  void remove_expired(Now now);
  // Forgets the reads so far, but not what the simulators hold.
  void restart() { marks_ = {totals_ = {}}; }

  [[nodiscard]] CurveReading read(Now now) const;

 private:
  static constexpr std::size_t kMostRules = 3;

  struct Size {
    double factor;
    std::vector<Simulator> caches;  // The adaptive policy is taken to do as well as the best.
  };
  using Gains = std::array<double, kMostRules>;  // Hits beyond those of the real cache.
  struct Totals {
    Tick since = 0;
    std::uint64_t hits = 0;
    std::uint64_t reads = 0;
    std::uint64_t sampled_reads = 0;
    std::array<Gains, CurveReading::kPercents.size()> gains{};
  };

  void play_at(Size& size, std::span<const Event> events, Gains& gains) const;
  void leave_mark_if_due(Now now);

  double share_for_items_;
  double cache_bytes_;
  double sampled_bytes_;
  std::vector<Size> sizes_;
  Totals totals_;
  std::deque<Totals> marks_{totals_};  // As they were at times. "Recent" is since the first.
  std::size_t marks_left_ = 0;
};

}  // namespace cuckood::store
