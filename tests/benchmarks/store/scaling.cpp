#include <pthread.h>

#include <thread>

#include "tests/benchmarks/store/benchmarks.hpp"

namespace cuckood::bench {
namespace {

constexpr std::size_t kKeys = 2'000'000;
constexpr std::size_t kBatchesPerThread = 30'000;
constexpr std::size_t kValueBytes = 100;

enum class Load : std::uint8_t { kReads, kOverwrites, kEvictingWrites };

void pin_to(std::size_t processor) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(processor, &only);
  pthread_setaffinity_np(pthread_self(), sizeof only, &only);
}

void work(store::Store& store, Load load, std::uint64_t seed) {
  store::Random random{seed};
  std::array<char, kValueBytes> value{};
  for (std::size_t i = 0; i < kBatchesPerThread; ++i) {
    const Batch batch = random_batch(random, load == Load::kEvictingWrites ? UINT32_MAX : kKeys);
    run_batch(store, batch, load != Load::kReads, [&](const store::Key& key) {
      if (load != Load::kReads) return put(store, key, {value.data(), value.size()});
      store.access(key, {}, [&](store::Entry& entry) {
        entry.count_read();
        entry.tail().first.copy(value.data(), value.size());
        asm volatile("" : : "r"(value.data()) : "memory");  // The copy must really be made.
      });
    });
  }
}

// One thread for each store, which may be the same one twice.
double operations_per_second(const std::vector<store::Store*>& stores, Load load,
                             store::Random& seeds) {
  const double seconds = seconds_for([&] {
    std::vector<std::jthread> threads;
    threads.reserve(stores.size());
    for (store::Store* store : stores) {
      threads.emplace_back([store, load, processor = threads.size(), seed = seeds.next()] {
        pin_to(processor);
        work(*store, load, seed);
      });
    }
  });
  return static_cast<double>(stores.size() * kBatchesPerThread * kBatch) / seconds;
}

void report(std::string_view name, Load load) {
  const store::SystemClock clock;
  const store::Config config{.memory_bytes = (load == Load::kEvictingWrites ? 256U : 1024U) << 20,
                             .shards = 64};
  store::Store first{config, clock};
  store::Store second{config, clock};
  for (store::Store* store : {&first, &second}) fill(*store, kKeys, std::string(kValueBytes, 'v'));

  store::Random seeds{1};
  std::array<std::vector<double>, 3> samples;
  for (int round = 0; round < kRounds; ++round) {
    const double alone = operations_per_second({&first}, load, seeds);
    samples[0].push_back(alone / 1e6);
    samples[1].push_back(operations_per_second({&first, &first}, load, seeds) / alone);
    samples[2].push_back(operations_per_second({&first, &second}, load, seeds) / alone);
  }
  fmt::print("| {} | {} | {} | {} |\n", name, summary_of(samples[0], 1), summary_of(samples[1], 2),
             summary_of(samples[2], 2));
}

}  // namespace

void measure_scaling() {
  // The last column shares nothing, so it is the most that the machine allows.
  fmt::print(
      "| load | one thread, millions a second | two threads, × | two on separate stores, × |\n");
  fmt::print("|---|---|---|---|\n");
  report("reads", Load::kReads);
  report("overwrites", Load::kOverwrites);
  report("new keys, evicting", Load::kEvictingWrites);
}

}  // namespace cuckood::bench
