#include <gtest/gtest.h>

#include "tests/store/cache_on_disk.hpp"

namespace cuckood::store {
namespace {

TEST(FlashEntry, ItsSizeIsNeverTooSmallNorASixteenthTooLarge) {
  for (std::size_t size = 39; size < std::size_t{1} << 31; size += 1 + size / 97) {
    FlashEntry entry;
    entry.set_size(size);
    ASSERT_GE(entry.rough_size(), size);
    ASSERT_LE(entry.rough_size(), size + size / 16);
  }
}

TEST(FlashEntry, ItsExpiryIsNeverEarlyNorMuchLate) {
  for (const FlashTime now : {1, 255, 1'000'003}) {
    for (FlashTime life = 1; life < FlashTime{1} << 31; life += 1 + life / 13) {
      FlashEntry entry;
      entry.set_expiry(now + life, now);
      ASSERT_FALSE(entry.has_expired(now - 1) || entry.has_expired(now + life - 1)) << life;
      ASSERT_TRUE(entry.has_expired(now + life + life / 25 + 1)) << life;
    }
  }
}

// An entry in the wrong page could not be erased, and might come back when a boundary moves.
TEST(FlashIndex, EveryEntryCanBeFoundThroughSplitsMergesAndMovedBoundaries) {
  constexpr Fingerprint kEnd = 100'000;
  PagePool pool{8 * kMiB, kPageBytes};
  FlashIndex index{pool, 0, kEnd};
  Random dice{1};
  FlashWindow window{.length = FlashEntry::kPlaceMask};
  std::vector<std::uint64_t> place_of(kEnd);  // 0 if it has none.
  for (const std::size_t most_pages : {7, 20, 9, 3, 14}) {
    for (std::size_t step = 0; step < 60'000; ++step) {
      FlashEntry entry{.fingerprint = dice.next() % kEnd & FlashEntry::kFingerprintMask};
      entry.set_size(100);
      entry.set_place(place_of[entry.fingerprint] = ++window.head);
      index.insert(entry, window, most_pages);
      if (step % 1000 == 0) index.sweep_step(window, most_pages);
      if (step % 8 != 0) continue;
      const Fingerprint erased = dice.next() % kEnd;
      if (FlashEntry* found = index.find(erased)) index.erase(*found);
      place_of[erased] = 0;
    }
    std::size_t entries = 0;
    for (Fingerprint from = 0; from != kEnd;) {
      from = index.for_each_near(from, window, [&](const FlashEntry& entry) {
        ++entries;
        ASSERT_EQ(index.find(entry.fingerprint), &entry);
        ASSERT_EQ(entry.place(), place_of[entry.fingerprint]);
      });
    }
    EXPECT_EQ(entries, index.totals().entries);
    EXPECT_EQ(pool.pages_aside(), most_pages);
  }
}

TEST(Flash, ALimitThatLeavesNoRoomBesideItsIndexIsRefused) {
  MemoryDisk disk{2 * kMiB};
  CacheOnDisk cache{disk, 4096};
  EXPECT_FALSE(cache.store.can_work_within(16 * kMiB));
  EXPECT_TRUE(cache.store.can_work_within(64 * kMiB));
}

TEST(Flash, TheIndexIsPaidFromTheLimitAndFollowsItDown) {
  MemoryDisk disk{64 * kMiB};
  CacheOnDisk cache{disk, 8};
  const auto memory = [&] {
    return cache.stats()["used_bytes"] + cache.count("extstore_memory_bytes");
  };
  cache.set_range(0, 700'000, 8);
  EXPECT_LE(memory(), 8 * kMiB + 8 * kPageBytes);
  EXPECT_GT(cache.count("extstore_objects_used"), 380'000);
  EXPECT_GT(cache.count("extstore_objects_evicted"), 100'000);
  EXPECT_GT(cache.count_right(600'000, 610'000, 8), 9900) << "the oldest go";

  ASSERT_TRUE(cache.store.set_memory_limit(4 * kMiB));
  cache.finish_maintenance();
  EXPECT_LE(memory(), 4 * kMiB + 8 * kPageBytes);
  EXPECT_GT(cache.count_right(690'000, 700'000, 8), 9500);
  EXPECT_LT(cache.count_right(300'000, 310'000, 8), 200) << "the oldest go here too";
}

TEST(Flash, ALowerLimitTakesFromRamBeforeTheIndexAndCanBeMetAtOnce) {
  MemoryDisk disk{64 * kMiB};
  Cache cache{{.memory_bytes = 32 * kMiB, .shards = 2}};
  cache.store.use_disk(disk, {.largest_item_bytes = 4 * kMiB, .reader_threads = 1});
  cache.set_range(0, 400'000, 60);
  const std::size_t on_disk = cache.stats().items_only_on_disk;
  ASSERT_TRUE(cache.store.set_memory_limit(18 * kMiB));
  cache.finish_maintenance();
  EXPECT_GE(cache.stats().items_only_on_disk, on_disk);

  ASSERT_TRUE(cache.store.set_memory_limit(4 * kMiB));
  cache.store.give_memory_back(SIZE_MAX, IfTierIsBehind::kDrop);
  EXPECT_LE(Internals::pool(cache.store).pages_aside() * kPageBytes, 2 * kMiB);
  EXPECT_LE(cache.store.bytes_in_use(), 4 * kMiB + cache.stats()["hash_bytes"]);
}

TEST(Flash, TinyItemsDoNotMakeTheIndexOutgrowTheLimitOrGetLost) {
  constexpr std::size_t kItems = 2'400'000;
  MemoryDisk disk{160 * kMiB};
  CacheOnDisk cache{disk, 64};
  for (std::size_t number = 0; number < kItems; ++number) {
    cache.set(std::to_string(number), "v");
    if (number % 100 == 0) cache.finish_maintenance();
  }
  EXPECT_LE(Internals::pool(cache.store).known_pages() * kPageBytes, 64 * kMiB);
  EXPECT_LT(cache.count("extstore_objects_evicted"), kItems / 100);
}

TEST(Flash, TheIndexGrowsForWhatALowerLimitPushesOutOfRam) {
  MemoryDisk disk{64 * kMiB};
  CacheOnDisk cache{disk, 32};
  cache.set_range(0, 100'000, 200);
  ASSERT_TRUE(cache.store.set_memory_limit(8 * kMiB));
  for (bool has_work = true; has_work; cache.serve_disk())
    has_work = cache.store.maintenance_step();
  EXPECT_EQ(cache.stats()["curr_items"] + cache.stats().items_only_on_disk, 100'000);
}

TEST(Flash, ThePoolHoldsTheIndexToALoweredLimitOnceItHasComeDown) {
  PagePool pool{64 * kMiB, kPageBytes};
  std::vector<PageId> pages;
  const auto use = [&](std::size_t mib) {
    while (pages.size() < mib * kMiB / kPageBytes) pages.push_back(pool.take());
    for (; pages.size() > mib * kMiB / kPageBytes; pages.pop_back()) pool.release(pages.back());
    return pool.is_exhausted();
  };
  EXPECT_FALSE(use(60));
  ASSERT_TRUE(pool.set_limit(16 * kMiB));
  EXPECT_FALSE(use(40));
  EXPECT_TRUE(use(61));
  EXPECT_FALSE(use(15));
  EXPECT_TRUE(use(20));
}

TEST(Flash, ExpiredItemsCostNoReadAndGiveTheirIndexBack) {
  MemoryDisk disk{64 * kMiB};
  CacheOnDisk cache{disk, 4};
  cache.set_range(0, 150'000, 8, cache.in_seconds(20));
  const std::uint64_t before = cache.count("extstore_memory_bytes");
  cache.clock.advance_seconds(21);
  EXPECT_EQ(cache.count_range(0, 1000), 0);
  EXPECT_EQ(disk.reads, 0);
  for (int tick = 0; tick < 20; ++tick) cache.clock.advance_ticks(1), cache.finish_maintenance();
  EXPECT_EQ(cache.count("extstore_objects_used"), 0);
  EXPECT_LT(cache.count("extstore_memory_bytes"), before - kMiB);
}

}  // namespace
}  // namespace cuckood::store
