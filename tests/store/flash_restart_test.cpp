#include <gtest/gtest.h>

#include "tests/store/cache_on_disk.hpp"
#include "tests/store/snapshots.hpp"

namespace cuckood::store {
namespace {

TEST(Flash, AClaimEndsWithARestartAndItsPlaceholderWithIt) {
  MemoryDisk disk{64 * kMiB};
  CacheOnDisk before{disk, 2, 2, Eviction::kLru};
  const auto claim = [&](const std::string& key, std::string_view value, bool stale) {
    before.set(key, value);
    before.with_item(key,
                     [&](Entry& entry) { entry.set_marks({.stale = stale, .claimed = true}); });
  };
  for (const std::string place : {"disk", "ram"}) {
    before.push_out_of_ram();
    claim(place + "-placeholder", "", false);
    claim(place + "-stale", "old", true);
    claim(place + "-emptied", "", true);
    before.set(place + "-empty", "");
  }
  const std::string file = saved(before);
  CacheOnDisk after{disk};
  load(after, file);
  for (const std::string place : {"disk", "ram"}) {
    EXPECT_FALSE(after.contains(place + "-placeholder"));
    for (const std::string kind : {"-stale", "-emptied", "-empty"}) {
      EXPECT_TRUE(after.with_item(place + kind, [&](const Entry& entry) {
        EXPECT_EQ(entry.item().marks().stale, kind != "-empty");
        EXPECT_FALSE(entry.item().marks().claimed);
      }));
    }
  }
  EXPECT_GE(after.count("recache_from_extstore"), 3);
}

TEST(Flash, ARestartKeepsItsItemsWithoutReadingThemAndCountsTheDowntime) {
  MemoryDisk disk{64 * kMiB};
  CacheOnDisk before{disk};
  before.clock.advance_seconds(5000);
  before.set("short", "life", before.in_seconds(100));
  before.set("long", "life", before.in_seconds(1000));
  before.set_range(0, 10'000, 1000);
  before.erase(key_for(0));
  const std::string file = saved(before);

  CacheOnDisk after{disk, 4, 3};
  after.clock.step_wall_clock(5000 + 200);
  const std::size_t reads = disk.reads;
  EXPECT_FALSE(load(after, file).lost_disk);
  EXPECT_EQ(disk.reads, reads);
  EXPECT_EQ(after.count_right(0, 10'000, 1000), 9999);
  EXPECT_FALSE(after.contains("short"));
  EXPECT_TRUE(after.with_item("long", [&](Entry& entry) {
    EXPECT_EQ(entry.item().expiry().seconds_left(after.clock.read()), 800);
  }));
}

TEST(Flash, TheIndexLosesLittleBeforeItIsFullAndNothingAtARestart) {
  MemoryDisk disk{64 * kMiB};
  CacheOnDisk before{disk, 8};
  std::size_t items = 0;
  for (; before.count("extstore_objects_evicted") < 1000; items += 1000)
    before.set_range(items, items + 1000, 8);
  const std::size_t slots = before.store.disk_sizes()->most_items;
  EXPECT_GT(before.stats().items_only_on_disk, slots * 80 / 100);
  before.set_range(items, 2 * items, 8);

  before.finish_maintenance();

  const auto count_all = [](Cache& cache) {
    return cache.stats().items_only_on_disk + cache.stats()["curr_items"];
  };
  std::string file = saved(before);
  for (std::size_t shards = 1; shards <= 4; ++shards) {
    CacheOnDisk after{disk, 8, shards};
    load(after, file);
    after.finish_maintenance();
    EXPECT_EQ(count_all(after), count_all(before));
    file = saved(after);
  }
}

TEST(Flash, ARestoredIndexIsNoLargerAndGoesOnGrowingSmoothly) {
  MemoryDisk disk{128 * kMiB};
  CacheOnDisk before{disk, 16};
  before.set_range(0, 450'000, 100);
  const std::string file = saved(before);
  CacheOnDisk after{disk, 16};
  ASSERT_FALSE(load(after, file).lost_disk);
  const auto index_pages = [](Cache& cache) {
    return static_cast<double>(Internals::pool(cache.store).pages_aside());
  };
  const auto on_disk = [](Cache& cache) {
    return static_cast<double>(cache.stats().items_only_on_disk);
  };
  const double pages_per_item = index_pages(before) / on_disk(before);
  for (std::size_t items = 450'000; items < 650'000; items += 20'000) {
    const double expected = pages_per_item * on_disk(after);
    EXPECT_NEAR(index_pages(after), expected, expected / 8) << items;
    after.set_range(items, items + 20'000, 100);
  }
}

TEST(Flash, ASnapshotDoesNotFitADiskThatHasBeenUsedSince) {
  MemoryDisk disk{64 * kMiB};
  CacheOnDisk first{disk};
  first.set_range(0, 10'000, 1000);
  const std::string file = saved(first);
  const CacheOnDisk crashed{disk};

  CacheOnDisk with_disk{disk};
  Cache without_disk;
  for (Cache* cache : std::initializer_list<Cache*>{&with_disk, &without_disk}) {
    const snapshot::Loaded loaded = load(*cache, file);
    EXPECT_TRUE(loaded.lost_disk && !loaded.fault);
    EXPECT_EQ(cache->count_range(0, 8000), 0);
    EXPECT_EQ(cache->count_range(9900, 10'000), 100);
  }
}

}  // namespace
}  // namespace cuckood::store
