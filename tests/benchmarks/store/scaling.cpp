#include <pthread.h>

#include <thread>

#include "tests/benchmarks/store/benchmarks.hpp"
#include "tests/store/internals.hpp"

namespace cuckood::bench {
namespace {

constexpr std::size_t kKeys = 2'000'000;
constexpr std::size_t kBatchesPerThread = 10'000;
constexpr int kScalingRounds = 41;
constexpr std::size_t kValueBytes = 100;
// To hand over a cache line. On EPYC, it takes either 50 to 70 ns or over 200.
constexpr double kDistantNanos = 120;

enum class Load : std::uint8_t { kReads, kOverwrites, kEvictingWrites, kHotKey, kPages };

void pin_to(std::size_t processor) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(processor, &only);
  pthread_setaffinity_np(pthread_self(), sizeof only, &only);
}

// A virtual machine's host moves its cores about, so this can change from one second to the next.
bool cores_are_distant() {
  constexpr int kHandOvers = 20'000;
  std::atomic<int> turn{0};
  const auto play = [&](int first, int last) {
    for (int mine = first; mine <= last; mine += 2) {
      while (turn != mine) {
      }
      turn = mine + 1;
    }
  };
  double seconds = 0;
  const std::jthread second{[&] {
    pin_to(1);
    play(1, kHandOvers + 2);
  }};
  std::jthread{[&] {
    pin_to(0);
    play(0, 2);  // Once round, so that the other thread's start is not timed.
    seconds = seconds_for([&] { play(4, kHandOvers + 2); });
  }}.join();
  return seconds * 1e9 / kHandOvers > kDistantNanos;
}

// Nothing but the pool's lock, which shows the most pages a second that any number of cores get.
void take_and_release_pages(store::PagePool& pool) {
  for (std::size_t i = 0; i < kBatchesPerThread * kBatch; ++i) pool.release(pool.take());
}

void work(store::Store& store, Load load, std::uint64_t seed) {
  if (load == Load::kPages) return take_and_release_pages(store::Internals::pool(store));
  const bool writes = load == Load::kOverwrites || load == Load::kEvictingWrites;
  const std::size_t stored_keys = load == Load::kHotKey ? 1 : kKeys;
  store::Random random{seed};
  std::array<char, kValueBytes> value{};
  for (std::size_t i = 0; i < kBatchesPerThread; ++i) {
    const Batch batch =
        random_batch(random, load == Load::kEvictingWrites ? UINT32_MAX : stored_keys);
    run_batch(store, batch, writes, [&](const store::Key& key) {
      if (writes) return put(store, key, {value.data(), value.size()});
      store.access(key, {}, [&](store::Entry& entry) {
        entry.count_read();
        char* out = value.data();
        static_cast<void>(entry.item().read_value(out));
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
  std::vector<double> millions, together, near, distant, apart;
  for (int round = 0; round < kScalingRounds; ++round) {
    const double alone = operations_per_second({&first}, load, seeds);
    millions.push_back(alone / 1e6);
    const bool were_distant = cores_are_distant();
    together.push_back(operations_per_second({&first, &first}, load, seeds) / alone);
    if (cores_are_distant() == were_distant) {
      (were_distant ? distant : near).push_back(together.back());
    }
    apart.push_back(operations_per_second({&first, &second}, load, seeds) / alone);
  }
  const auto part = [](const std::vector<double>& ratios) {
    return ratios.empty() ? "" : fmt::format("{} in {}", summary_of(ratios, 2), ratios.size());
  };
  fmt::print("| {} | {} | {} | {} | {} | {} |\n", name, summary_of(millions, 1),
             summary_of(together, 2), part(near), part(distant), summary_of(apart, 2));
}

}  // namespace

void measure_scaling() {
  cpu_set_t allowed;
  pthread_getaffinity_np(pthread_self(), sizeof allowed, &allowed);
  if (!CPU_ISSET(0, &allowed) || !CPU_ISSET(1, &allowed)) {
    return fmt::print("Scaling is measured on processors 0 and 1, and needs both.\n");
  }
  // The last column shares nothing, so it is the most that the machine allows.
  fmt::print(
      "| load | one thread, millions a second | two threads, × | rounds on near cores | on distant "
      "cores | two on separate stores, × |\n");
  fmt::print("|---|---|---|---|---|---|\n");
  report("reads", Load::kReads);
  report("overwrites", Load::kOverwrites);
  report("new keys, evicting", Load::kEvictingWrites);
  report("reads of one key", Load::kHotKey);
  report("taking and releasing a page", Load::kPages);
}

}  // namespace cuckood::bench
