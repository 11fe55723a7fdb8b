#include <gtest/gtest.h>

#include "store/engine/prefetcher.hpp"
#include "tests/store/fixture.hpp"
#include "tests/store/geometry.hpp"

namespace cuckood::store {
namespace {

// Two tables of 11 cells, side by side.
auto textbook_table() {
  const auto homes = [](std::uint64_t key) {
    return std::array{static_cast<std::uint32_t>(key % 11),
                      static_cast<std::uint32_t>(11 + key / 11 % 11)};
  };
  return Geometry<2, 1, decltype(homes)>{22, homes};
}

TEST(Hints, AStaleOneNeverChangesWhatIsFound) {
  constexpr std::size_t kKeys = 2000;
  Cache cache{{.shards = 1}};
  cache.set_range(0, kKeys, 8);
  std::vector<std::string> texts(kKeys);
  std::vector<Key> keys(kKeys);
  for (std::size_t i = 0; i < kKeys; ++i) {
    Prefetcher prefetcher{cache.store};
    prefetcher.add(keys[i] = cache.store.key(texts[i] = key_for(i)), false);
    prefetcher.start();
  }
  const auto expect_only = [&](std::size_t first, std::size_t value_size) {
    for (std::size_t i = 0; i < kKeys; ++i) {
      cache.store.access(keys[i], cache.store.now(), [&](Entry& entry) {
        ASSERT_EQ(entry.found(), i >= first);
        ASSERT_TRUE(i < first || entry.item().value() == value_for(i, value_size));
      });
    }
  };
  expect_only(0, 8);
  for (std::size_t i = 0; i < 100; ++i) cache.erase(key_for(i));
  expect_only(100, 8);
  cache.set_range(kKeys, 10 * kKeys, 8);  // The table grows, and its old pages hold other things.
  cache.set_range(100, kKeys, 9);
  expect_only(100, 9);
  cache.store.flush();
  expect_only(kKeys, 0);
  cache.set_range(1000, kKeys, 10);
  expect_only(1000, 10);
}

TEST(PathSearch, TheTextbookKeysAllFit) {
  auto table = textbook_table();
  const std::array keys{20, 50, 53, 75, 100, 67, 105, 3, 36, 39};
  for (const int key : keys) EXPECT_TRUE(table.insert(key, 64)) << key;
  for (const int key : keys) EXPECT_TRUE(table.contains(key)) << key;
}

TEST(PathSearch, AThirdKeyForTheSameTwoCellsFailsAndChangesNothing) {
  auto table = textbook_table();
  ASSERT_TRUE(table.insert(6, 64));
  ASSERT_TRUE(table.insert(127, 64));
  const auto before = table.cells();

  EXPECT_FALSE(table.insert(248, kMaxKicksLimit));
  EXPECT_EQ(table.cells(), before);
}

TEST(PathSearch, TriesNoMoreDisplacementsThanMaxKicks) {
  for (const std::size_t max_kicks : {1, 7, 500}) {
    auto table = textbook_table();
    ASSERT_TRUE(table.insert(6, 64) && table.insert(127, 64));
    table.displacements_tried = 0;

    ASSERT_FALSE(table.insert(248, max_kicks));
    EXPECT_EQ(table.displacements_tried, 2 + max_kicks);  // It looks in its own two cells first.
  }
}

class IndexTest : public testing::Test, public Cache {
 protected:
  IndexTest() : Cache{{.shards = 1}} {}

  Shard& shard() { return Internals::shard(store, 0); }
  CuckooIndex& index() { return shard().index; }

  std::size_t most_buckets_examined(std::size_t keys) {
    std::size_t most = 0;
    for (std::size_t i = 0; i < keys; ++i) {
      std::size_t examined = 0;
      index().for_each_home(store.key(key_for(i)).hash, [&](Bucket&) { return ++examined == 0; });
      most = std::max(most, examined);
    }
    return most;
  }

  // Keys whose two buckets are the same in the present table.
  std::vector<std::string> colliding_keys(std::size_t count) {
    std::vector<std::string> keys;
    for (std::size_t i = 0; keys.size() < count; ++i) {
      const auto homes = index().homes(store.key(key_for(i)).hash);
      if (homes[0] + homes[1] == 1) keys.push_back(key_for(i));
    }
    return keys;
  }

  // Maintenance would take many at a time.
  void take_one_step() {
    if (index().is_migrating()) return shard().migrate_step();
    const PageId page = shard().pool().take();
    std::memset(shard().pool().bytes(page), 0, kPageBytes);
    shard().add_page(page);
  }

  void advance_to_mid_migration(Rebuild kind) {
    begin_rebuild(0, kind);
    while (!index().is_migrating()) take_one_step();
    for (int step = 0; step < 20; ++step) take_one_step();
    ASSERT_TRUE(index().is_migrating());
  }
};

TEST_F(IndexTest, ALookupExaminesTwoBuckets) {
  set_range(0, 30'000, 8);
  finish_maintenance();
  EXPECT_EQ(most_buckets_examined(60'000), 2);
}

TEST_F(IndexTest, ALookupExaminesAtMostSixBucketsWhileTheTableGrows) {
  std::size_t most = 0;
  for (std::size_t i = 0; i < 40'000; ++i) {
    set(key_for(i), "v");
    most = std::max(most, most_buckets_examined(1));
  }
  EXPECT_GE(most, 4);
  EXPECT_LE(most, 6);
}

TEST_F(IndexTest, ATableIsAtLeastNinetyPercentFullWhenItGrows) {
  std::size_t growths = 0;
  for (std::size_t i = 0; i < 300'000; ++i) {
    set(key_for(i), "");
    if (!index().is_rebuilding()) continue;
    EXPECT_GE(index().size() * 100, index().slots() * 90) << index().slots() << " slots";
    finish_maintenance();
    ++growths;
  }
  EXPECT_EQ(growths, 7);
  EXPECT_EQ(stats()["cuckoo_reseeds"], 0);
}

TEST_F(IndexTest, ReadsAndOverwritesFinishAMigrationThatNobodyElseAdvances) {
  std::size_t keys = 0;
  for (const bool overwrites : {false, true}) {
    while (!index().is_migrating()) set(key_for(keys++), "v");
    for (std::size_t i = 0; i < keys; ++i)
      ASSERT_TRUE(overwrites ? set(key_for(i), "w") : contains(key_for(i)));
    EXPECT_EQ(stats()["cuckoo_resizes_active"], 0);
  }
  EXPECT_EQ(count_range(0, keys), keys);
}

TEST_F(IndexTest, WritersFinishAResizeThatNobodyElseAdvances) {
  set_range(0, 50'000, 8);
  EXPECT_FALSE(index().is_rebuilding());
  EXPECT_EQ(grows_in(stats()), 4);
  EXPECT_EQ(count_range(0, 50'000), 50'000);
}

// In a handover, clients wait for whoever clears a table.
TEST_F(IndexTest, ATableGrowsToAnExpectedSizeInAFewStepsThatFollowItsItems) {
  constexpr std::size_t kKeys = 300'000;
  index().expect(kKeys);
  set("first", "");
  const std::size_t least_slots = index().slots();
  EXPECT_EQ(index().pages(), 1);
  for (std::size_t i = 0; i < kKeys; ++i) {
    set(key_for(i), "");
    ASSERT_LE(index().slots(), std::max(least_slots, 9 * i));
  }
  EXPECT_EQ(grows_in(stats()), 3);
}

TEST_F(IndexTest, EveryKeyIsVisibleAfterEveryStepOfAResize) {
  set_range(0, 2000, 8);
  begin_rebuild(0, Rebuild::kReseed);
  while (index().is_rebuilding()) {
    take_one_step();
    // A request would take steps itself.
    for (std::size_t i = 0; i < 2000; ++i) ASSERT_TRUE(shard().find(store.key(key_for(i)))) << i;
  }
  EXPECT_EQ(stats()["cuckoo_reseeds"], 1);
  EXPECT_EQ(stats()["curr_items"], 2000);
}

TEST_F(IndexTest, KeysErasedDuringAResizeStayErased) {
  set_range(0, 3000, 8);
  advance_to_mid_migration(Rebuild::kGrow);
  for (std::size_t i = 0; i < 300; ++i) erase(key_for(i));
  finish_maintenance();

  EXPECT_EQ(count_range(0, 300), 0);
  EXPECT_EQ(count_range(300, 3000), 2700);
}

TEST_F(IndexTest, AFlushDuringAResizeEmptiesBothTables) {
  set_range(0, 3000, 8);
  advance_to_mid_migration(Rebuild::kGrow);
  store.flush();

  EXPECT_EQ(count_range(0, 3000), 0);
  finish_maintenance();
  EXPECT_EQ(stats()["used_bytes"], 0);
}

TEST_F(IndexTest, KeysChosenToCollideCostOneReseedAndNoGrowth) {
  set("first", "makes the table");
  const std::vector<std::string> keys = colliding_keys(60);
  for (const std::string& key : keys) set(key, key);
  finish_maintenance();

  EXPECT_EQ(stats()["cuckoo_reseeds"], 1);
  EXPECT_EQ(grows_in(stats()), 0);
  for (const std::string& key : keys) EXPECT_EQ(get(key), key);
}

// Real keys cannot be made to share a whole hash, so this drives the index directly.
TEST_F(IndexTest, HashesThatNoSeedSeparatesAreReseededOnlyOnce) {
  struct Twins final : CuckooIndex::Items {
    void prefetch(ItemRef) const override {}
    [[nodiscard]] Hash hash(ItemRef) const override { return 42; }
    void lost(ItemRef) override { ADD_FAILURE() << "the stash had room"; }
  } twins;
  CuckooIndex alone{Internals::pool(store), 64, 1};
  const auto rebuild = [&](Rebuild kind) {
    alone.begin_rebuild(kind);
    const PageId page = Internals::pool(store).take();
    std::memset(Internals::pool(store).bytes(page), 0, kPageBytes);
    alone.add_page(page);
    while (alone.is_migrating()) alone.migrate_step(twins);
  };
  rebuild(Rebuild::kGrow);
  for (ItemRef item = 0; item < 16; ++item) ASSERT_TRUE(alone.insert(42, item));
  ASSERT_FALSE(alone.insert(42, 16));
  ASSERT_TRUE(alone.stash(42, 16));

  EXPECT_EQ(alone.remedy(), Rebuild::kReseed);
  rebuild(Rebuild::kReseed);
  EXPECT_EQ(alone.size(), 17);
  EXPECT_EQ(alone.remedy(), std::nullopt);
}

TEST_F(IndexTest, ATableThatHasEmptiedShrinks) {
  set_range(0, 100'000, 8);
  const std::uint64_t grown = stats()["hash_bytes"];
  for (std::size_t i = 500; i < 100'000; ++i) erase(key_for(i));
  finish_maintenance();

  EXPECT_GE(grown, 32 * kPageBytes);
  EXPECT_EQ(stats()["hash_bytes"], kPageBytes);
  EXPECT_EQ(count_range(0, 500), 500);
}

TEST(Index, LosesNothingWithASingleKickAllowed) {
  Cache cache{{.shards = 2, .max_kicks = 1}};
  cache.set_range(0, 60'000, 8);
  EXPECT_EQ(cache.count_range(0, 60'000), 60'000);
  EXPECT_EQ(cache.stats()["evictions"], 0);
}

// With one kick, searches fail long before the table counts as crowded.
TEST(Index, AFailedSearchInAFullCacheEvictsANeighbourAndTheWriteSucceeds) {
  constexpr std::size_t kKeys = 200'000;
  std::size_t neighbours_evicted = 0;
  for (const std::size_t kibibytes : {900, 1200, 1500}) {
    Cache cache{{.memory_bytes = kibibytes * 1024, .shards = 1, .max_kicks = 1}};
    const std::uint64_t& evictions = Internals::shard(cache.store, 0).evictions[kOtherKeys].count;
    for (std::size_t i = 0; i < kKeys; ++i) {
      const std::uint64_t before = evictions;
      ASSERT_TRUE(cache.set(key_for(i), "") && cache.contains(key_for(i))) << i;
      // Making room in memory evicts a whole page of these.
      if (evictions == before + 1) ++neighbours_evicted;
    }
    EXPECT_EQ(cache.count_range(0, kKeys), cache.stats()["curr_items"]);
    EXPECT_EQ(cache.stats()["curr_items"] + cache.stats()["evictions"], kKeys);
  }
  EXPECT_GT(neighbours_evicted, 100);
}

TEST(Shards, TakeTurnsToGrow) {
  Cache cache{{.shards = 16}};
  std::uint64_t most_at_once = 0;
  for (std::size_t thousands = 0; thousands < 200; ++thousands) {
    cache.set_range(thousands * 1000, thousands * 1000 + 1000, 0);
    most_at_once = std::max(most_at_once, cache.stats()["cuckoo_resizes_active"]);
  }
  EXPECT_GE(grows_in(cache.stats()), 32);
  EXPECT_LE(most_at_once, 6);
}

}  // namespace
}  // namespace cuckood::store
