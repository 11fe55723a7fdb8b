// simulate SECONDS [FIRST_SEED [LEAST_SEEDS]] runs one seed after another for that long. The first
// is random unless it is given, so `simulate 0 SEED` replays one.

#include <spdlog/spdlog.h>
#include <sys/prctl.h>

#include <random>

#include "tests/simulation/move_simulation.hpp"
#include "tests/simulation/simulation.hpp"

namespace cuckood::simulation {
namespace {

// After this many seeds, all that is counted must have happened.
constexpr std::uint64_t kSeedsToSeeAll = 100;

template <class Kind>
World run(std::uint64_t seed) {
  Kind simulation{seed};
  try {
    simulation.run();
  } catch (const std::logic_error& fault) {
    fmt::print("\rSeed {0} failed at step {1}: {2}.\n{3}To replay it: ./dev simulate 0 {0}\n", seed,
               simulation.steps, fault.what(), simulation.world.history);
    std::fflush(stdout);
    std::_Exit(EXIT_FAILURE);  // It may have been thrown from the middle of the server.
  }
  simulation.world.seen["steps"] = simulation.steps;
  return simulation.world;
}

World run_seed(std::uint64_t seed) {
  return seed % 4 == 3 ? run<MoveSimulation>(seed) : run<Simulation>(seed);
}

void run_seeds(std::chrono::seconds time, std::uint64_t first, std::uint64_t least_seeds) {
  const auto end = std::chrono::steady_clock::now() + time;
  decltype(World::seen) seen;
  std::uint64_t count = 0;
  for (; count < least_seeds || std::chrono::steady_clock::now() < end; ++count) {
    // So that even a crash leaves its seed behind.
    fmt::print(stderr, "\rSeed {} ", first + count);
    const World world = run_seed(first + count);
    if (count % 31 == 0)
      require(run_seed(first + count).digest == world.digest, "it does not replay exactly");
    for (const auto& [what, times] : world.seen) seen[what] += times;
  }
  fmt::print("\r{} seeds passed, from {} on.\n", count, first);
  for (const auto& [what, times] : seen) {
    fmt::print("{:>14} {}\n", times, what);
    require(times != 0 || count < kSeedsToSeeAll, "there were no {}", what);
  }
}

}  // namespace
}  // namespace cuckood::simulation

int main(int argc, char** argv) try {
  spdlog::set_level(spdlog::level::off);
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);  // Zeroing huge pages would take much of the time.
  const auto number = [&](int at, std::uint64_t usual) {
    return at < argc ? std::stoull(argv[at]) : usual;
  };
  cuckood::simulation::run_seeds(std::chrono::seconds{number(1, 60)},
                                 number(2, std::random_device{}()), number(3, 1));
} catch (const std::exception& error) {
  std::printf("The simulation failed: %s\n", error.what());
  return EXIT_FAILURE;
}
