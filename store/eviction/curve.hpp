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

  // Becomes that of both caches together.
  void add(const CurveReading& other);
};

// Simulates the cache at other sizes, on the sampled keys. Not thread-safe.
//
// The real cache's hits are counted in full, and the sample only estimates how many more or fewer
// another size would have had. So a few hot keys, which hit at every size, add no error.
class Curve {
 public:
  // The events are those of a Sampler with that thinning.
  Curve(Eviction mode, bool evicts, double cache_bytes, std::size_t thinning);

  void resize(double cache_bytes);
  void play(std::span<const Event> events, Now now);
  void remove_expired(Now now);
  // Forgets the reads so far, but not what the simulators hold.
  void restart() { marks_ = {totals_ = {}}; }

  [[nodiscard]] CurveReading read(Now now) const;

 private:
  struct Totals {
    Tick since = 0;
    std::uint64_t hits = 0;
    std::uint64_t reads = 0;
    std::uint64_t sampled_reads = 0;
    std::array<double, CurveReading::kPercents.size()> gains{};  // Hits beyond the real cache's.
  };

  // The bytes for items, and those that its sample is drawn for.
  [[nodiscard]] std::pair<double, double> size_of(std::size_t number, double cache_bytes) const;
  [[nodiscard]] static double gain_of(Simulator& cache, std::span<const Event> events);
  void leave_mark_if_due(Now now);

  bool evicts_;
  std::size_t thinning_;
  // None for the present size.
  std::array<std::optional<Simulator>, CurveReading::kPercents.size()> caches_;
  Totals totals_;
  std::deque<Totals> marks_{totals_};  // As they were at times. "Recent" is since the first.
};

}  // namespace cuckood::store
