#include "tests/store/geometry.hpp"

#include "tests/benchmarks/store/benchmarks.hpp"

namespace cuckood::bench {
namespace {

constexpr std::size_t kCells = 1 << 18;

template <std::size_t kChoices, std::uint32_t kSlots>
void report(std::string_view theory, std::size_t max_kicks = store::kMaxKicksLimit) {
  std::vector<double> loads;
  for (int round = 0; round < kRounds; ++round) {
    const auto homes = [round](std::uint64_t key) {
      store::Random random{key * kRounds + round};
      std::array<std::uint32_t, kChoices> buckets;
      for (auto& bucket : buckets)
        bucket = static_cast<std::uint32_t>(random.next() % (kCells / kSlots));
      return buckets;
    };
    store::Geometry<kChoices, kSlots, decltype(homes)> table{kCells / kSlots, homes};
    std::size_t keys = 0;
    while (table.insert(keys, max_kicks)) ++keys;
    loads.push_back(100.0 * static_cast<double>(keys) / kCells);
  }
  fmt::print("| {} | {} | {} | {} | {} |\n", kChoices, kSlots, max_kicks, theory,
             summary_of(loads, 1));
}

}  // namespace

void measure_geometries() {
  fmt::print("| choices | slots | max-kicks | threshold, % | load at the first failure, % |\n");
  fmt::print("|---|---|---|---|---|\n");
  report<2, 1>("50");
  report<3, 1>("91");
  report<4, 1>("97");
  report<2, 4>("98");
  report<2, 8>("", store::Config{}.max_kicks);
}

}  // namespace cuckood::bench
