#include <gmock/gmock.h>

#include <set>

#include "tests/store/snapshots.hpp"

namespace cuckood::store {
namespace {

std::uint64_t cas_of(Cache& cache, std::string_view key) {
  std::uint64_t cas = 0;
  EXPECT_TRUE(cache.with_item(key, [&](Entry& entry) { cas = entry.item().cas(); }));
  return cas;
}

class SnapshotTest : public testing::Test {
 protected:
  void restart_after(std::int64_t seconds) {
    after.clock.step_wall_clock(before.clock.read().unix_seconds - after.clock.read().unix_seconds +
                                seconds);
    ASSERT_EQ(load(after, saved(before)).fault, std::nullopt);
  }

  Cache before{{.shards = 16, .seed = 1}};
  Cache after{{.memory_bytes = 48 * kMiB, .shards = 3, .seed = 2}};
};

TEST_F(SnapshotTest, ItemsOfEverySizeLoadWholeUnderAnotherLayout) {
  const auto size_of = [](std::size_t i) { return i % 50 == 0 ? i / 50 * kPageBytes / 4 : i * 7; };
  for (std::uint32_t i = 0; i < 2000; ++i) {
    before.set(key_for(i), value_for(i, size_of(i)), Expiry::never(), i % 3 * 0x7fffffff);
    before.with_item(key_for(i), [&](Entry& entry) { entry.set_marks({.stale = i % 5 == 0}); });
    if (i % 2 == 0) before.get(key_for(i));
  }
  before.erase(key_for(1999));
  restart_after(0);

  EXPECT_EQ(after.stats()["curr_items"], 1999);
  for (std::uint32_t i = 0; i < 1999; ++i) {
    ASSERT_TRUE(after.with_item(key_for(i), [&](Entry& entry) {
      EXPECT_EQ(entry.item().value(), value_for(i, size_of(i)));
      EXPECT_EQ(entry.item().flags(), i % 3 * 0x7fffffff);
      EXPECT_EQ(entry.item().marks().stale, i % 5 == 0);
      EXPECT_EQ(entry.item().marks().fetched, i % 2 == 0);
    }));
    EXPECT_EQ(cas_of(after, key_for(i)), cas_of(before, key_for(i)));
  }
}

TEST_F(SnapshotTest, NoCasIsGivenOutAgainEvenIfItsItemWasDeleted) {
  for (int i = 0; i < 1000; ++i) before.set("busy", "value");
  const std::uint64_t highest = cas_of(before, "busy");
  before.erase("busy");
  restart_after(0);
  after.set_range(0, 50, 1);
  for (std::size_t i = 0; i < 50; ++i) EXPECT_GT(cas_of(after, key_for(i)), highest);
}

TEST_F(SnapshotTest, DowntimeCountsAgainstLifetimesAndDates) {
  before.clock.advance_seconds(500);
  before.set("short", "v", before.in_seconds(30));
  before.set("long", "v", before.in_seconds(100));
  before.set("dated", "v", Expiry::on_date(before.clock.read().unix_seconds + 100));
  restart_after(60);
  EXPECT_EQ(after.stats()["curr_items"], 2);
  after.clock.advance_seconds(39);
  EXPECT_TRUE(after.contains("long") && after.contains("dated"));
  after.clock.advance_seconds(2);
  EXPECT_FALSE(after.contains("long") || after.contains("dated"));
}

TEST_F(SnapshotTest, AClockThatWentBackDoesNotLengthenLifetimes) {
  before.set("key", "v", before.in_seconds(10));
  restart_after(-3600);
  EXPECT_TRUE(after.contains("key"));
  after.clock.advance_seconds(11);
  EXPECT_FALSE(after.contains("key"));
}

TEST_F(SnapshotTest, ADelayedFlushStillHappens) {
  before.set("key", "v");
  before.store.flush_at(before.in_seconds(20));
  restart_after(5);
  EXPECT_TRUE(after.contains("key"));
  after.clock.advance_seconds(16);
  EXPECT_FALSE(after.contains("key"));
}

TEST_F(SnapshotTest, AFlushThatCameDueDuringTheDowntimeLoadsNothing) {
  before.set("key", "v");
  before.store.flush_at(before.in_seconds(20));
  restart_after(60);
  EXPECT_EQ(after.stats()["curr_items"], 0);
}

TEST_F(SnapshotTest, ASmallerCacheKeepsWhatWasReadAndThenWhatIsNewest) {
  before.set_range(0, 40'000, 1000);
  for (std::size_t i = 0; i < 2000; ++i) before.get(key_for(i));
  before.set("too large", std::string(5 * kMiB, 'v'));
  for (const bool evicts : {true, false}) {
    Cache small{{.memory_bytes = 8 * kMiB, .shards = 2, .evicts = evicts}};
    ASSERT_EQ(load(small, saved(before)).fault, std::nullopt);
    EXPECT_EQ(small.count_range(0, 2000), 2000);
    EXPECT_EQ(small.count_range(36'000, 40'000), evicts ? 4000 : 0);
    EXPECT_GT(small.stats()["curr_items"], 6500);
    EXPECT_LE(small.stats()["resident_bytes"], 8 * kMiB + kOverdraftBytes);
  }
}

TEST_F(SnapshotTest, ASmallerCacheKeepsWritesThatAwaitTheirReadersBesideManyThatWereRead) {
  before.set_range(0, 40'000, 1000);
  for (std::size_t i = 0; i < 80'000; ++i) before.get(key_for(i % 40'000));
  before.set_range(40'000, 44'000, 1000);
  Cache small{{.memory_bytes = 8 * kMiB, .shards = 2}};
  ASSERT_EQ(load(small, saved(before)).fault, std::nullopt);
  EXPECT_EQ(small.count_range(40'000, 44'000), 4000);
  EXPECT_GT(small.count_range(0, 40'000), 2500);
}

TEST_F(SnapshotTest, ASmallerCacheKeepsSmallItemsOverNewerLargeOnes) {
  for (const std::size_t large_items : {1500, 5000}) {
    before.store.flush();
    before.set_range(0, 300, 220);
    before.set_range(1000, 1000 + large_items, 20'000);
    Cache small{{.memory_bytes = 8 * kMiB, .shards = 2}};
    ASSERT_EQ(load(small, saved(before)).fault, std::nullopt);
    EXPECT_EQ(small.count_range(0, 300), 300) << large_items;
  }
}

TEST_F(SnapshotTest, ItemsReadOnceDoNotPushOutThoseReadOften) {
  before.set_range(0, 40'000, 1000);
  for (std::size_t i = 0; i < 43'000; ++i) before.get(key_for(i % 40'000));
  Cache small{{.memory_bytes = 8 * kMiB, .shards = 2}};
  ASSERT_EQ(load(small, saved(before)).fault, std::nullopt);
  EXPECT_EQ(small.count_range(0, 3000), 3000);
  EXPECT_EQ(small.count_range(37'000, 40'000), 3000) << "the newest of those read once";
}

TEST(Snapshot, FreeingTheItemsAsTheyAreSavedKeepsBothTogetherWithinTheLimit) {
  constexpr std::size_t kLimit = 32 * kMiB;
  const auto size_of = [](std::size_t i) { return i % 500 == 0 ? 70'000 : 100 + i % 700; };
  Cache full{{.memory_bytes = kLimit, .shards = 4}};
  for (std::size_t i = 0; i < 100'000; ++i) {
    full.set(key_for(i), value_for(i, size_of(i)));
    // Every page gets items of every rank.
    for (std::size_t reads = 0; reads < i % 3; ++reads) full.read(key_for(i));
  }
  const std::uint64_t items = full.stats()["curr_items"];

  std::string bytes;
  std::size_t most_held = 0;
  const auto sink = [&](std::string_view more) {
    bytes += more;
    most_held = std::max(most_held,
                         bytes.size() + Internals::pool(full.store).resident_pages() * kPageBytes);
  };
  EXPECT_EQ(full.store.save(sink, snapshot::Items::kFreed), items);
  EXPECT_LT(most_held, kLimit + 2 * kMiB);

  Cache roomy;
  ASSERT_EQ(load(roomy, bytes).fault, std::nullopt);
  std::size_t whole = 0;
  for (std::size_t i = 0; i < 100'000; ++i)
    whole += roomy.get(key_for(i)) == value_for(i, size_of(i));
  EXPECT_EQ(whole, items);
}

TEST(Snapshot, AFullStoreThatMayNotEvictLoadsWhole) {
  for (const std::size_t size : {0, 10, 100, 40'000}) {
    Cache full{{.memory_bytes = 32 * kMiB, .shards = 8, .evicts = false, .seed = 1}};
    for (std::size_t i = 0, refused = 0; refused < 3000; ++i) {
      if (!full.set(key_for(i), value_for(i, size))) ++refused;
    }
    Cache again{{.memory_bytes = 32 * kMiB, .shards = 8, .evicts = false, .seed = 2}};
    ASSERT_EQ(load(again, saved(full)).fault, std::nullopt);
    EXPECT_EQ(again.stats()["curr_items"], full.stats()["curr_items"]) << size;
  }
}

TEST_F(SnapshotTest, AnyCutOrFlippedByteIsNoticedAndNoWrongValueIsLoaded) {
  constexpr std::size_t kItems = 60;
  const auto size_of = [](std::size_t i) { return i * i * 12; };
  for (std::size_t i = 0; i < kItems; ++i) before.set(key_for(i), value_for(i, size_of(i)));
  const std::string whole = saved(before);
  ASSERT_GT(whole.size(), 3 * snapshot::kMaxBlockBytes);

  std::set<std::size_t> places;
  Random random{1};
  for (std::size_t i = 0; i < 50; ++i) {
    places.insert(
        {i, whole.size() - 1 - i, snapshot::kMaxBlockBytes + i, random.next() % whole.size()});
  }
  std::set<std::size_t> item_counts;
  for (const std::size_t place : places) {
    std::string flipped = whole;
    flipped[place] = static_cast<char>(flipped[place] ^ 1 << place % 8);
    for (const std::string& bytes : {flipped, whole.substr(0, place)}) {
      after.store.flush();
      after.finish_maintenance();
      ASSERT_NE(load(after, bytes).fault, std::nullopt) << place;
      std::size_t found = 0;
      for (std::size_t i = 0; i < kItems; ++i) {
        const auto value = after.get(key_for(i));
        ASSERT_TRUE(!value || *value == value_for(i, size_of(i))) << place;
        found += value ? 1 : 0;
      }
      ASSERT_EQ(after.stats()["curr_items"], found);
      ASSERT_EQ(after.stats()["transfer_bytes"], 0);
      item_counts.insert(found);
    }
  }
  EXPECT_GE(item_counts.size(), 4) << "the blocks before a fault should be kept";
}

}  // namespace
}  // namespace cuckood::store
