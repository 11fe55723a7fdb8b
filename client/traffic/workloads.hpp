#pragma once

#include <string_view>

#include "client/traffic/phases.hpp"

namespace cuckood::traffic {

// Phases in order. Only the reads of some count.
class Workload {
 public:
  struct Part {
    Phase phase;
    bool counts = false;
  };

  Workload& prepare(Phase phase) { return add(std::move(phase), false); }
  Workload& measure(Phase phase) { return add(std::move(phase), true); }

  // Calls report(), if given, after each phase that counts. To be called once.
  Score play(Player& player, const std::function<void(const Phase&, Score)>& report = {}) const;

 private:
  Workload& add(Phase phase, bool counts) {
    parts_.push_back({std::move(phase), counts});
    return *this;
  }

  std::vector<Part> parts_;
};

// The name is one of those in workloads.cpp, or "mixed" for phases drawn from the seed. Throws
// std::invalid_argument for any other.
Workload workload(std::string_view name, std::size_t cache_bytes, std::uint64_t seed);

// By the seed, one of these: phases of any kind, size and length, one after another; streams of
// very different sizes, rates and delays, all at once; or up to three production clusters at once.
Workload mixed_workload(std::size_t cache_bytes, std::uint64_t seed);

}  // namespace cuckood::traffic
