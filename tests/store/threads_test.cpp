#include <gtest/gtest.h>

#include <random>
#include <thread>
#include <vector>

#include "store/engine/background_threads.hpp"
#include "store/engine/prefetcher.hpp"
#include "tests/store/fixture.hpp"
#include "tests/store/memory_disk.hpp"
#include "tests/store/snapshots.hpp"

namespace cuckood::store {
namespace {

constexpr std::size_t kThreads = 4;

// Runs work(thread number) in several threads, while tables are rebuilt again and again.
template <class Work>
void race(Cache& cache, Work work) {
  const BackgroundThreads maintenance{cache.store.jobs()};
  const std::jthread rebuilder{[&](const std::stop_token& stop) {
    for (std::size_t turn = 0; !stop.stop_requested(); ++turn) {
      cache.begin_rebuild(turn % cache.store.config().shards, Rebuild::kReseed);
      std::this_thread::sleep_for(std::chrono::microseconds{200});
    }
  }};
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (std::size_t thread = 0; thread < kThreads; ++thread) threads.emplace_back(work, thread);
}

// Only a sparse table is reseeded, and writers could fill them all before the rebuilder first runs.
void wait_for_a_reseed(Cache& cache) {
  for (int waits = 0; waits < 20'000 && cache.stats()["cuckoo_reseeds"] == 0; ++waits) {
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
}

TEST(Threads, NoKeyIsEverInvisibleWhileTablesGrowAndReseed) {
  constexpr std::size_t kKeysEach = 15'000;
  Cache cache{{.shards = 2, .max_kicks = 8}};
  race(cache, [&](std::size_t thread) {
    const std::size_t first = thread * kKeysEach;
    for (std::size_t count = 1; count <= kKeysEach; ++count) {
      cache.set_range(first + count - 1, first + count, 16);
      if (count == 1) wait_for_a_reseed(cache);
      const std::size_t earlier = first + count * 7919 % 10'007 % count;
      const std::string key = key_for(earlier);
      Prefetcher prefetcher{cache.store};
      Key hinted = cache.store.key(key);
      prefetcher.add(hinted, true);
      prefetcher.start();
      std::string value;
      cache.store.access(hinted, cache.store.now(), [&](Entry& entry) {
        if (entry.found()) value = entry.item().value();
      });
      ASSERT_EQ(value, value_for(earlier, 16));
    }
  });
  EXPECT_EQ(cache.stats()["curr_items"], kThreads * kKeysEach);
  EXPECT_GT(grows_in(cache.stats()), 4);
  EXPECT_GT(cache.stats()["cuckoo_reseeds"], 0);
}

TEST(Threads, ASnapshotLoadsWholeOrUpToItsDamage) {
  constexpr std::size_t kItems = 12'000;
  const auto value = [](std::size_t i) { return value_for(i, i % 5000 == 0 ? 100'000 : i % 900); };
  Cache before;
  for (std::size_t i = 0; i < kItems; ++i) before.set(key_for(i), value(i));
  const std::string file = saved(before);
  for (const std::size_t size : {file.size(), file.size() * 2 / 3}) {
    Cache after{{.shards = 8, .seed = 2}};
    const snapshot::Loaded loaded = load(after, std::string_view{file}.substr(0, size), 3);
    EXPECT_EQ(loaded.fault.has_value(), size != file.size());
    std::size_t found = 0;
    for (std::size_t i = 0; i < kItems; ++i) found += after.get(key_for(i)) == value(i) ? 1 : 0;
    EXPECT_EQ(found, loaded.read);
    EXPECT_GE(found, loaded.fault ? kItems / 2 : kItems);
  }
}

TEST(Threads, NoIncrementIsLost) {
  constexpr std::size_t kEach = 10'000;
  Cache cache{{.shards = 1}};
  cache.set("count", "0");
  race(cache, [&](std::size_t) {
    for (std::size_t i = 0; i < kEach; ++i) {
      cache.store.write(cache.store.key("count"), cache.store.now(), [](Entry& entry) {
        const std::string next = std::to_string(std::stoul(entry.item().value()) + 1);
        ASSERT_TRUE(entry.store(Value{next}, 0, Expiry::never()));
      });
    }
  });
  EXPECT_EQ(cache.get("count"), std::to_string(kThreads * kEach));
}

TEST(Threads, NoReplacedDeletedOrFlushedValueComesBackFromDisk) {
  constexpr std::size_t kKeysEach = 500;
  MemoryDisk disk{8 * kMiB};
  Cache cache{{.memory_bytes = 2 * kMiB, .shards = 2}};
  cache.store.use_disk(disk, {.reader_threads = 2, .fingerprint_bits = 12});
  cache.has_disk_threads = true;
  race(cache, [&](std::size_t thread) {
    std::mt19937 random{static_cast<unsigned>(thread)};
    std::vector<std::optional<std::string>> own(kKeysEach);
    for (std::size_t step = 1; step <= 6000; ++step) {
      const std::size_t number = random() % kKeysEach;
      const std::string key = key_for(number * kThreads + thread);
      if (const auto value = cache.get(key)) {
        ASSERT_TRUE(value == own[number]) << key << " is old or torn";
      }
      // So that another thread's recall of a key races with its owner's writes.
      cache.get(key_for(random() % (kKeysEach * kThreads)));
      if (step % 2 == 0) {
        own[number] = value_for(random(), random() % (step % 32 == 0 ? 80'000 : 3000));
        cache.set(key, *own[number]);
      } else if (step % 7 == 0) {
        cache.access(key, [](Entry& entry) { entry.erase(); });
        own[number].reset();
      } else if (step % 2501 == 0) {
        cache.store.flush();
        own.assign(kKeysEach, std::nullopt);
      }
    }
  });
  EXPECT_GT(cache.stats().optional_count("recache_from_extstore"), 500);
}

// Runs once with compression off, and once with it on.
class ThreadsAndValues : public testing::TestWithParam<bool> {
 protected:
  static std::string value_of(std::uint32_t version, std::size_t size) {
    return GetParam() ? record_for(version, size) : value_for(version, size);
  }

  void read_whole_value_after_unlocking(const std::string& key) {
    std::optional<DetachedValue> held;
    std::uint32_t version = 0;
    cache.read(key, [&](const Entry& entry) {
      held.emplace(entry.item());
      version = entry.item().flags();
      compressed_reads += entry.item().encoding().is_compressed() ? 1 : 0;
    });
    if (!held) return;
    const std::string value = held->whole(Internals::shared(cache.store).dictionaries);
    ASSERT_TRUE(value == value_of(version, value.size())) << key << " is torn";
  }

  void work(std::size_t thread) {
    std::mt19937 random{static_cast<unsigned>(thread)};
    std::optional<Scan> scan;
    // On a busy machine, compression may take long to start.
    const auto awaits_compression = [&](std::size_t step) {
      return GetParam() && compressed_reads < 100 && step < 200'000;
    };
    for (std::size_t step = 1; step <= 12'000 || awaits_compression(step); ++step) {
      const std::string key = key_for(random() % 4000);
      const auto version = static_cast<std::uint32_t>(random());
      const std::size_t size = random() % (step % 16 == 1 ? 100'000 : 400);
      if (step % 2 == 0) read_whole_value_after_unlocking(key);
      if (step % 2 == 1)
        cache.set(key, value_of(version, size), cache.in_seconds(version % 30), version);
      if (step % 23 == 0) cache.erase(key);
      if (step % 200 == 0) cache.clock.advance_ticks(1);
      if (step % 1000 == 0) cache.stats();
      if (step == 6000 && thread == 0) cache.store.flush();
      if (step % 500 == 0 && thread == 0) {
        ASSERT_TRUE(cache.store.set_memory_limit(step % 1000 == 0 ? 6 * kMiB : 11 * kMiB / 2));
      }
      if (step % 100 == 0) cache.store.give_memory_back(4, IfTierIsBehind::kKeep);
      // The background threads give way to these, so they need pauses to get on.
      if (GetParam() && (step % 20 == 0 || step > 12'000))
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
      if (step % 4 != 0) continue;
      if (!scan || scan->done()) scan.emplace(Internals::scan(cache.store));
      const Now now = cache.store.now();
      scan->step(4, now, [&](ItemView item) {
        ++scanned;
        ASSERT_FALSE(item.expiry().has_passed(now));
        ASSERT_TRUE(item.value() == value_of(item.flags(), item.value_size())) << "torn in a scan";
      });
    }
  }

  Cache cache{{.memory_bytes = 6 * kMiB, .shards = 4, .compresses = GetParam()}};
  std::atomic<std::size_t> scanned = 0;
  std::atomic<std::size_t> compressed_reads = 0;
};

TEST_P(ThreadsAndValues, NoValueIsTornByEvictionExpiryScansOrFlushes) {
  race(cache, [&](std::size_t thread) { work(thread); });
  EXPECT_GT(scanned, 2500);
  EXPECT_EQ(compressed_reads > 0, GetParam());
  EXPECT_GT(cache.stats()["evictions"], 0);
  EXPECT_GT(cache.stats()["reclaimed"], 0);
  EXPECT_LE(cache.stats()["resident_bytes"], 7 * kMiB + kOverdraftBytes);
  cache.store.flush();
  cache.finish_maintenance();
  EXPECT_EQ(cache.stats()["used_bytes"], 0);
  EXPECT_EQ(cache.stats()["transfer_bytes"], 0);
}

INSTANTIATE_TEST_SUITE_P(Compression, ThreadsAndValues, testing::Bool());

}  // namespace
}  // namespace cuckood::store
