#include "tests/benchmarks/store/benchmarks.hpp"
#include "tests/store/internals.hpp"

namespace cuckood::bench {
namespace {

// Doubles the one shard's table, and returns the microseconds of each locked step.
std::vector<double> steps_of_a_resize(store::Store& store) {
  store::Shard& shard = store::Internals::shard(store, 0);
  std::vector<double> steps;
  const auto locked = [&](auto step) {
    steps.push_back(1e6 * seconds_for([&] {
                      const std::scoped_lock lock{shard.mutex};
                      step();
                      shard.settle();
                    }));
  };
  locked([&] { shard.index.begin_rebuild(store::Rebuild::kGrow); });
  while (shard.index.wants_page()) {
    const store::PageId page = store::Internals::pool(store).take();
    std::memset(store::Internals::pool(store).bytes(page), 0, store::kPageBytes);
    locked([&] { shard.add_page(page); });
  }
  while (shard.index.is_migrating()) locked([&] { shard.migrate_step(); });
  return steps;
}

void report(std::size_t slots) {
  // Every round does the same steps, so the least time of each is free of the machine's own stalls.
  std::vector<double> least;
  double longest_seen = 0;
  for (int round = 0; round < 3; ++round) {
    const store::SystemClock clock;
    store::Store store{{.memory_bytes = std::size_t{2} << 30, .shards = 1}, clock};
    fill(store, slots * 9 / 10, "");
    const std::vector<double> steps = steps_of_a_resize(store);
    longest_seen = std::max(longest_seen, std::ranges::max(steps));
    least.resize(steps.size(), longest_seen);
    for (std::size_t i = 0; i < steps.size(); ++i) least[i] = std::min(least[i], steps[i]);
  }
  std::ranges::sort(least);
  fmt::print("| {} | {} | {:.1f} | {:.1f} | {:.0f} |\n", slots, least.size(),
             least[least.size() / 2], least.back(), longest_seen);
}

}  // namespace

void measure_lock_holds() {
  fmt::print("| slots | steps | median hold, µs | longest hold, µs | longest with stalls, µs |\n");
  fmt::print("|---|---|---|---|---|\n");
  for (const std::size_t slots : {1 << 16, 1 << 20, 1 << 23}) report(slots);
}

}  // namespace cuckood::bench
