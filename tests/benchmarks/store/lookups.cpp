#include <absl/container/flat_hash_map.h>

#include <libcuckoo/cuckoohash_map.hh>
#include <mutex>

#include "tests/benchmarks/store/benchmarks.hpp"

namespace cuckood::bench {
namespace {

constexpr std::size_t kBatchesPerRound = 20'000;

// All three tables hash alike, and are searched without building a string.
struct TextHash {
  using is_transparent = void;
  std::size_t operator()(std::string_view text) const { return store::hash_of(text, 0); }
};

// look_up(const Batch&) returns how many keys it found.
template <class LookUp>
double nanoseconds_per_key(std::size_t keys, int round, LookUp look_up) {
  store::Random random{static_cast<std::uint64_t>(round)};
  std::size_t found = 0;
  const double seconds = seconds_for([&] {
    for (std::size_t i = 0; i < kBatchesPerRound; ++i) found += look_up(random_batch(random, keys));
  });
  if (found != kBatchesPerRound * kBatch) std::abort();
  return seconds * 1e9 / static_cast<double>(found);
}

void compare(std::size_t keys) {
  const store::SystemClock clock;
  store::Store ours{{.memory_bytes = std::size_t{2} << 30, .shards = 64}, clock};
  libcuckoo::cuckoohash_map<std::string, std::uint64_t, TextHash, std::equal_to<>> cuckoo{keys};
  absl::flat_hash_map<std::string, std::uint64_t, TextHash, std::equal_to<>> flat;
  std::mutex flat_mutex;
  fill(ours, keys, "12345678");
  for (std::size_t i = 0; i < keys; ++i) cuckoo.insert(std::string{KeyText{i}.view()}, i);
  for (std::size_t i = 0; i < keys; ++i) flat.emplace(KeyText{i}.view(), i);

  std::array<std::vector<double>, 3> times;
  for (int round = 0; round < kRounds; ++round) {
    times[0].push_back(nanoseconds_per_key(keys, round, [&](const Batch& batch) {
      std::size_t found = 0;
      run_batch(ours, batch, false, [&](const store::Key& key) {
        ours.access(key, {}, [&](store::Entry& entry) { found += entry.found() ? 1 : 0; });
      });
      return found;
    }));
    times[1].push_back(nanoseconds_per_key(keys, round, [&](const Batch& batch) {
      return std::ranges::count_if(batch,
                                   [&](const KeyText& key) { return cuckoo.contains(key.view()); });
    }));
    // At its best: one lock for the whole batch, and its own prefetch.
    times[2].push_back(nanoseconds_per_key(keys, round, [&](const Batch& batch) {
      const std::scoped_lock lock{flat_mutex};
      for (const KeyText& key : batch) flat.prefetch(key.view());
      return std::ranges::count_if(batch,
                                   [&](const KeyText& key) { return flat.contains(key.view()); });
    }));
  }
  fmt::print("| {} million | {} | {} | {} |\n", keys / 1'000'000, summary_of(times[0], 0),
             summary_of(times[1], 0), summary_of(times[2], 0));
}

}  // namespace

void measure_lookups() {
  fmt::print("| keys | cuckood, ns a key | libcuckoo | absl::flat_hash_map |\n|---|---|---|---|\n");
  compare(1'000'000);
  compare(10'000'000);
}

}  // namespace cuckood::bench
