#include <gtest/gtest.h>

#include <random>
#include <set>

#include "tests/store/fixture.hpp"

namespace cuckood::store {
namespace {

class MemoryTest : public testing::Test, public Cache {
 protected:
  static constexpr std::size_t kLimit = 16 * kMiB;
  MemoryTest() : Cache{{.memory_bytes = kLimit, .shards = 4}} {}
};

TEST_F(MemoryTest, ValuesOfEverySizeAroundAPageReadBack) {
  for (const std::size_t pages : {0, 1, 3}) {
    for (std::size_t size = pages * kPageBytes + kPageBytes - 70; size % kPageBytes != 3; ++size) {
      const std::string key(1 + size % kMaxKeyBytes, 'k');
      ASSERT_TRUE(set(key, value_for(size, size), Expiry::never(), size % 2));
      ASSERT_EQ(get(key), value_for(size, size)) << size;
    }
  }
}

TEST_F(MemoryTest, ItemsOfAnySizeFillNearlyAllOfTheLimit) {
  for (const std::size_t size : {300, 4000, 17'000, 33'000, 700'000}) {
    store.flush();
    set_range(0, 3 * kLimit / size, size);
    EXPECT_GT(stats()["bytes"], kLimit * 89 / 100) << size;
    EXPECT_LE(stats()["resident_bytes"], kLimit + 4 * kPageBytes) << size;
  }
}

TEST_F(MemoryTest, ASameSizeOverwriteTakesNoNewMemory) {
  for (std::size_t version = 0; version < 10'000; ++version) set("pear", value_for(version, 100));
  EXPECT_EQ(stats()["dead_bytes"], 0);
  EXPECT_EQ(get("pear"), value_for(9999, 100));
}

TEST_F(MemoryTest, AValueBeingSentOutlivesItsItem) {
  set("pear", value_for(1, 2 * kPageBytes));
  std::optional<DetachedValue> being_sent;
  with_item("pear", [&](Entry& entry) { being_sent.emplace(entry.item()); });
  set("pear", value_for(2, 2 * kPageBytes));
  set_range(0, 400, 100'000);

  EXPECT_EQ(being_sent->whole(Internals::shared(store).dictionaries), value_for(1, 2 * kPageBytes));
  EXPECT_EQ(stats()["transfer_bytes"], 2 * kPageBytes);
  being_sent.reset();
  EXPECT_EQ(stats()["transfer_bytes"], 0);
}

TEST_F(MemoryTest, AWriterMakesRoomEvenWhenEveryItemHasBeenRead) {
  for (std::size_t i = 0; i < 200'000; ++i) {
    set(key_for(i), value_for(i, 200));
    for (int reads = 0; reads < 3; ++reads) ASSERT_TRUE(get(key_for(i)));
  }
  EXPECT_LE(stats()["resident_bytes"], kLimit + kOverdraftBytes);
}

TEST_F(MemoryTest, UnreadItemsSurviveWhileOthersAreOverwrittenOrExpire) {
  set_range(0, 20'000, 230);
  std::mt19937 random{1};
  for (std::size_t round = 0; round < 12; ++round) {
    const std::size_t mean_size = std::size_t{100} << round;
    const bool expires = round % 2 == 0;
    const std::size_t keys = 5 * kMiB / (mean_size + 50);
    for (std::size_t i = 0; i < 2 * keys; ++i) {
      set(key_for(100'000 + i % keys), value_for(i, mean_size / 2 + random() % mean_size),
          expires ? in_seconds(1) : Expiry::never());
    }
    clock.advance_seconds(2);
    for (std::size_t i = 0; !expires && i < keys; ++i) erase(key_for(100'000 + i));
  }
  EXPECT_EQ(count_range(0, 20'000), 20'000);
  EXPECT_EQ(stats()["evictions"], 0);
}

TEST_F(MemoryTest, DeletedBytesAreReclaimedInTheBackground) {
  set_range(0, 50'000, 200);
  const std::uint64_t pages_before = stats().item_pages;
  for (std::size_t i = 0; i < 50'000; ++i) {
    if (i % 5 != 0) erase(key_for(i));
  }
  finish_maintenance();
  EXPECT_LT(stats().item_pages, pages_before * 2 / 5);
  EXPECT_EQ(stats()["curr_items"], 10'000);
}

// Each page that it frees takes its place in the queue with it.
TEST(Scan, DeletingByPrefixPassesEachPageOnlyAFewTimes) {
  for (const std::size_t size : {100, 20'000}) {
    Cache cache{{.memory_bytes = 64 * kMiB, .shards = 1}};
    for (std::size_t number = 0; number < 24 * kMiB / size; ++number) {
      // Two queues, of which one ends early and with doomed items.
      const std::string key =
          (number * size / 100'000 % 2 != 0 ? "doomed:" : "kept:") + key_for(number);
      if (number * size < 8 * kMiB) cache.read(key);
      cache.set(key, value_for(number, size));
    }
    const std::size_t pages = cache.stats().item_pages;
    Scan scan = Internals::scan(cache.store);
    const auto erase = [](Shard& shard, PageId page, std::size_t from) {
      erase_keys(shard, page, from,
                 [](std::string_view key) { return key.starts_with("doomed:"); });
    };
    while (!scan.done()) scan.change_step(erase);
    EXPECT_NEAR(static_cast<double>(cache.stats()["bytes"]), 14.0 * kMiB, 3.0 * kMiB);
    EXPECT_LT(scan.pages_passed(), 4 * pages) << size;
  }
}

TEST(Scan, ThatWritersOutrunIsWholeOrSaysSo) {
  for (const bool moves_outrun_it : {false, true}) {
    Cache cache{{.memory_bytes = 2 * kMiB, .shards = 1, .eviction = Eviction::kLru}};
    const std::size_t kept = moves_outrun_it ? 200 : 10;
    cache.set_range(0, kept, 1000);
    cache.set_range(1000, 1100, 1000);
    std::set<std::string> seen;
    Scan scan = Internals::scan(cache.store);
    KeyScan::State state{};
    for (std::size_t next = 2000; !scan.done(); next += 20) {
      state = scan.list(1, cache.store.now(), [&](auto key, const auto&) { seen.emplace(key); });
      for (std::size_t number = 0; number < kept; ++number) cache.read(key_for(number));
      cache.set_range(next, next + 20, moves_outrun_it ? 20'000 : 2000);
    }
    EXPECT_EQ(state == KeyScan::State::kOutrun, moves_outrun_it);
    for (std::size_t number = 0; number < kept && !moves_outrun_it; ++number)
      EXPECT_TRUE(seen.contains(key_for(number)));
  }
}

TEST_F(MemoryTest, AScanSeesEveryKeyThoughThePagesUnderItAreCompacted) {
  set_range(0, 20'000, 200);
  std::set<std::string> seen;
  Scan scan = Internals::scan(store);
  const auto step = [&] {
    scan.step(10, store.now(), [&](ItemView item) { seen.emplace(item.key()); });
  };
  step();
  for (std::size_t i = 0; i < 20'000; ++i) {
    if (i >= 1000 ? i % 5 != 0 : i % 50 != 0) erase(key_for(i));  // Most of all in the scan's page.
  }
  finish_maintenance();
  ASSERT_GT(stats()["bytes_moved"], 0);
  while (!scan.done()) step();

  for (std::size_t i = 0; i < 20'000; ++i) {
    ASSERT_TRUE(!contains(key_for(i)) || seen.contains(key_for(i))) << i;
  }
}

TEST_F(MemoryTest, MemoryMovesFromSmallItemsToLargeOnesAndBack) {
  set_range(0, 500'000, 8);
  const Stats small = stats();
  const auto use = [this](std::size_t first, std::size_t end, std::size_t size) {
    for (std::size_t step = 0; step < 10 * (end - first); ++step) {
      const std::size_t number = first + step % (end - first);
      if (!read(key_for(number))) set_range(number, number + 1, size);
    }
  };
  use(1'000'000, 1'000'031, 500'000);
  finish_maintenance();
  EXPECT_LT(stats()["hash_bytes"], small["hash_bytes"] / 8);
  EXPECT_GE(stats()["curr_items"], 29);

  use(2'000'000, 2'000'000 + small["curr_items"], 8);
  EXPECT_GT(stats()["curr_items"], small["curr_items"] * 9 / 10);
}

TEST_F(MemoryTest, ASkewedShardIsNotStarved) {
  set_range(0, 100'000, 300);
  std::size_t written = 0;
  for (std::size_t i = 1'000'000; written < 250'000; ++i) {
    if (shard_of(store.key(key_for(i)).hash, 4) == 0) written += set(key_for(i), value_for(i, 60));
  }
  EXPECT_GT(Internals::shard(store, 0).log.live_bytes(), kLimit * 2 / 3);
}

TEST_F(MemoryTest, AFullCacheEvictsRatherThanDoubleItsTables) {
  // Items of this size fill the memory just as the larger shards' tables fill.
  std::size_t fullest_percent = 0;
  for (std::size_t size = 20; size <= 60; size += 10) {
    store.flush();
    finish_maintenance();
    set_range(0, 500'000, size);
    for (std::size_t shard = 0; shard < 4; ++shard) {
      const CuckooIndex& index = Internals::shard(store, shard).index;
      fullest_percent = std::max(fullest_percent, index.size() * 100 / index.slots());
    }
    EXPECT_GT(stats()["used_bytes"], kLimit * 9 / 10);
  }
  EXPECT_GE(fullest_percent, 93);
  EXPECT_LE(fullest_percent, 95);
}

TEST_F(MemoryTest, AFlushFreesNoItemsAtOnceAndAllOfThemLater) {
  set_range(0, 30'000, 200);
  set_range(50'000, 50'020, 100'000);
  const std::uint64_t item_bytes = stats()["bytes"];
  store.flush();
  EXPECT_EQ(stats()["curr_items"], 0);
  EXPECT_GE(stats()["used_bytes"], item_bytes);

  finish_maintenance();
  EXPECT_EQ(stats()["used_bytes"], 0);
}

TEST_F(MemoryTest, LoweringTheLimitGivesMemoryBack) {
  set_range(0, 100'000, 200);
  ASSERT_TRUE(store.set_memory_limit(4 * kMiB));
  finish_maintenance();
  EXPECT_LE(stats()["used_bytes"], 4 * kMiB);
  EXPECT_LE(stats()["resident_bytes"], 7 * kMiB);
  EXPECT_GT(stats()["curr_items"], 10'000);

  ASSERT_TRUE(store.set_memory_limit(32 * kMiB));
  set_range(0, 100'000, 200);
  EXPECT_EQ(count_range(0, 100'000), 100'000);
}

TEST_F(MemoryTest, ALimitBeyondTheMachineIsRefused) {
  EXPECT_FALSE(store.set_memory_limit(std::size_t{1} << 48));
  EXPECT_EQ(stats()["limit_maxbytes"], kLimit);
}

TEST(Memory, WhatHasLongLainFreeIsGivenBack) {
  Cache cache;
  cache.set_range(0, 600, 100'000);
  cache.finish_maintenance();
  cache.store.flush();
  cache.finish_maintenance();
  EXPECT_GT(cache.stats()["resident_bytes"], 55 * kMiB);

  cache.clock.advance_seconds(31);
  cache.finish_maintenance();
  EXPECT_LE(cache.stats()["resident_bytes"], 16 * kMiB);
}

class NoEvictionTest : public testing::Test, public Cache {
 protected:
  NoEvictionTest() : Cache{{.memory_bytes = 8 * kMiB, .shards = 2, .evicts = false}} {}

  // Until every shard refuses.
  std::size_t fill(std::size_t first, std::size_t size) {
    std::size_t stored = 0;
    for (std::size_t i = first, refused = 0; refused < 3000; ++i) {
      ++(set(key_for(i), value_for(i, size)) ? stored : refused);
    }
    return stored;
  }
};

TEST_F(NoEvictionTest, AFullStoreRefusesAndLosesNothing) {
  for (const std::size_t size : {0, 10, 20, 30, 500, 100'000}) {
    store.flush();
    const std::size_t stored = fill(0, size);
    EXPECT_EQ(stats()["curr_items"], stored) << size;
    EXPECT_EQ(stats()["evictions"], 0);
    EXPECT_GT(stats()["used_bytes"], 6 * kMiB) << size;
    EXPECT_LE(stats()["used_bytes"], 8 * kMiB + 2 * kPageBytes) << size;
  }
}

TEST_F(NoEvictionTest, DeletingMakesRoom) {
  const std::size_t stored = fill(0, 200);
  for (std::size_t i = 0; i < stored; i += 4) erase(key_for(i));
  EXPECT_GT(fill(1'000'000, 200), stored / 5);
}

TEST_F(NoEvictionTest, DeletingAFewMakesRoomForAFew) {
  fill(0, 200);
  for (std::size_t i = 0; i < 20'000; i += 200) erase(key_for(i));
  EXPECT_GE(fill(1'000'000, 200), 50);
}

TEST(Shards, ByDefaultTheirHalfEmptyOpenPagesWasteUnderTwoPercent) {
  for (std::size_t megabytes = 8; megabytes <= 1 << 20; megabytes *= 2) {
    const std::size_t shards = default_shard_count(megabytes * kMiB, 256);
    EXPECT_LE(shards * kUsualQueues * (kPageBytes / 2) * 50, megabytes * kMiB);
    EXPECT_LE(shards, kMaxShards);
  }
  EXPECT_EQ(default_shard_count(2 * kMiB, 4), 1);
}

// With no maintenance, as when writers outrun it. Moving all of the run would take too long.
TEST(FirstFill, ItemsInUseSurviveThoughALongRunOfThemIsOldest) {
  constexpr std::size_t kFit = 256 * kMiB / 2050;
  constexpr std::size_t kInUse = kFit / 4;
  Cache cache{{.memory_bytes = 256 * kMiB, .shards = 8}};
  cache.set_range(0, kInUse, 2000);
  for (std::size_t i = 0; i < 3 * kInUse; ++i) cache.read(key_for(i % kInUse));
  cache.set_range(kInUse, kFit * 3 / 2, 2000);
  EXPECT_EQ(cache.count_range(0, kInUse), kInUse);
  EXPECT_EQ(cache.count_range(kFit, kFit * 3 / 2), kFit * 3 / 2 - kFit);
}

TEST(FirstFill, ANewWorkingSetBehindALongRunIsNotEvictedBeforeItsTime) {
  constexpr std::size_t kFit = 128 * kMiB / 2050;
  constexpr std::size_t kSet = kFit * 6 / 10;
  Cache cache{{.memory_bytes = 128 * kMiB, .shards = 8}};
  cache.set_range(0, kSet, 2000);
  for (std::size_t i = 0; i < 2 * kSet; ++i) cache.read(key_for(i % kSet));
  cache.set_range(kSet, 2 * kSet, 2000);
  EXPECT_EQ(cache.count_range(kSet, 2 * kSet), kSet);
}

TEST(ManyShards, TheOldestItemsGoFirstThoughOnlySomeShardsAreLookedAt) {
  Cache cache{{.memory_bytes = 256 * kMiB, .shards = 256, .eviction = Eviction::kLru}};
  constexpr std::size_t kWritten = 100'000;
  const std::string value(8000, 'v');
  for (std::size_t number = 0; number < kWritten; ++number) cache.set(key_for(number), value);
  const std::size_t held = cache.stats()["curr_items"];
  ASSERT_GT(held, 28'000);
  for (std::size_t age = 0; age < kWritten; ++age) {
    const bool is_held = cache.contains(key_for(kWritten - 1 - age));
    ASSERT_TRUE(is_held ? age < held * 5 / 4 : age > held * 9 / 10) << age << " of " << held;
  }
}

}  // namespace
}  // namespace cuckood::store
