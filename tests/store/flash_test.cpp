#include <gtest/gtest.h>

#include <set>

#include "store/flash/tier.hpp"
#include "tests/store/memory_disk.hpp"
#include "tests/store/snapshots.hpp"

namespace cuckood::store {
namespace {

using Fault = MemoryDisk::Fault;

struct CacheOnDisk : Cache {
  explicit CacheOnDisk(MemoryDisk& disk, std::size_t mib = 2, std::size_t shards = 2,
                       Eviction eviction = Eviction::kAdaptive)
      : Cache{
            {.memory_bytes = mib * kMiB, .shards = shards, .eviction = eviction, .seed = shards}} {
    disk.open();
    store.use_disk(disk, {.largest_item_bytes = 256 * 1024, .reader_threads = 1});
  }

  std::uint64_t count(FlashCounts::Name name) {
    return stats().optional_count(kFlashStats[name.row].name);
  }
  std::unique_ptr<Fetch> fetch(Wanted wanted) {
    return store.fetch({&wanted, 1}, [] {}, store.now());
  }

  // Afterwards the items that were there are on the disk itself, and not in its buffer.
  void push_out_of_ram() {
    for (std::size_t number = 0; number < 200; ++number)
      set("filler" + std::to_string(++fillers), value_for(number, 20'000));
  }

  // Fails the test if one is wrong.
  std::size_t count_right(std::size_t first, std::size_t end, std::size_t size) {
    std::size_t found = 0;
    for (std::size_t number = first; number < end; ++number) {
      const auto value = get(key_for(number));
      EXPECT_TRUE(!value || value == value_for(number, size)) << number;
      found += value ? 1 : 0;
    }
    return found;
  }

  std::size_t fillers = 0;
};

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

TEST(Flash, ReadingWritesNothingAndAMissReadsNothing) {
  MemoryDisk disk{64 * kMiB};
  CacheOnDisk cache{disk};
  cache.set_range(0, 20'000, 1000);
  cache.count_right(0, 20'000, 1000);
  const std::size_t written = disk.bytes_written;
  EXPECT_LT(written, 20'000 * 1100);
  EXPECT_EQ(cache.count_right(0, 20'000, 1000), 20'000);
  EXPECT_LT(disk.bytes_written, written + kMiB);
  const std::size_t reads = disk.reads;
  EXPECT_EQ(cache.count_range(20'000, 40'000), 0);
  EXPECT_EQ(disk.reads, reads);
  EXPECT_EQ(cache.stats()["curr_items"] + cache.stats().items_only_on_disk, 20'000);
  EXPECT_EQ(cache.stats()["evictions"], 0);
}

TEST(Flash, OnceItHasWrappedItHoldsTheNewestAndThoseInUse) {
  MemoryDisk disk{16 * kMiB};
  CacheOnDisk cache{disk};
  for (std::size_t round = 0; round < 40; ++round) {
    cache.set_range(round * 300, (round + 1) * 300, 4000);
    ASSERT_TRUE(cache.get(key_for(0))) << round;
  }
  EXPECT_EQ(cache.count_right(12'000 - 3900, 12'000, 4000), 3900);
  EXPECT_EQ(cache.count_range(1, 7000), 0);
}

TEST(Flash, RewritesOfOtherKeysDoNotPushItemsOffAHalfEmptyDisk) {
  MemoryDisk disk{32 * kMiB};
  CacheOnDisk cache{disk};
  cache.set_range(0, 500, 16'000);
  for (std::size_t write = 0; write < 10'000; ++write) {
    cache.set(key_for(500 + write % 400), value_for(write, 16'000));
    cache.finish_maintenance();
  }
  EXPECT_EQ(cache.count_right(0, 500, 16'000), 500);
  EXPECT_LT(disk.bytes_written, 10'000 * 16'000 * 2);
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

TEST(Flash, WritersDoNotWaitForADiskThatFallsBehind) {
  MemoryDisk disk{64 * kMiB};
  CacheOnDisk cache{disk};
  cache.has_disk_threads = true;  // Which never run.
  cache.set_range(0, 10'000, 1000);
  EXPECT_GT(cache.count("extstore_objects_dropped"), 6000);
  cache.has_disk_threads = false;
  EXPECT_EQ(cache.count_right(0, 100, 1000), 100) << "these are read from the buffer";
}

class LateReads : public testing::Test {
 protected:
  LateReads() {
    cache.set_range(0, 100, 20'000);
    cache.push_out_of_ram();
  }

  [[nodiscard]] std::unique_ptr<Fetch> ask(bool changes_item) {
    return cache.fetch({.key = key, .changes_item = changes_item});
  }

  // The disk does one read in each second, but for somebody else.
  void keep_the_disk_busy(std::size_t seconds) {
    for (; seconds != 0; --seconds) {
      cache.clock.advance_seconds(1);
      tier.catch_up(cache.store.now());
    }
  }

  bool is_a_miss(Fetch& recall, bool changes_item) {
    bool misses = false;
    const Now now = cache.store.now();
    cache.store.access(key, now, [&](Entry& entry) {
      misses = recall.settle(entry, {.key = key, .changes_item = changes_item}, now);
    });
    return misses;
  }

  MemoryDisk disk{64 * kMiB};
  CacheOnDisk cache{disk};
  LowerTier& tier = *Internals::shared(cache.store).tier;
  const Key key = cache.store.key("key:7");
};

TEST_F(LateReads, AreMissesThatEraseNothingAndAreNoSignOfFailure) {
  for (std::size_t count = 1; count <= 20; ++count) {
    const auto recall = ask(false);
    keep_the_disk_busy(1);
    EXPECT_TRUE(recall->wait(cache.store.now()));
    keep_the_disk_busy(1);
    EXPECT_FALSE(recall->wait(cache.store.now()));
    EXPECT_TRUE(is_a_miss(*recall, false));
    EXPECT_EQ(cache.count("get_aborted_extstore"), count);
  }
  EXPECT_EQ(cache.count_right(0, 100, 20'000), 100);
}

TEST_F(LateReads, ForAChangeAreAwaitedWhileTheDiskMakesProgress) {
  const auto recall = ask(true);
  keep_the_disk_busy(60);
  EXPECT_TRUE(recall->wait(cache.store.now()));
  cache.serve_disk();
  EXPECT_FALSE(recall->wait(cache.store.now()));
  EXPECT_FALSE(is_a_miss(*recall, true));
}

TEST_F(LateReads, OnADiskThatIsStuckEraseOnlyWhatWasToBeChanged) {
  for (const bool changes_item : {false, true}) {
    const auto recall = ask(changes_item);
    for (const bool is_over : {false, true}) {
      cache.clock.advance_seconds(1);
      EXPECT_EQ(!recall->wait(cache.store.now()), is_over);
    }
    EXPECT_TRUE(is_a_miss(*recall, changes_item));
    EXPECT_NE(tier.may_hold(key.text, cache.store.now()), changes_item);
  }
}

TEST_F(LateReads, AfterAPauseOfTheWholeProcessAreNoStall) {
  const auto recall = ask(true);
  cache.clock.advance_seconds(60);
  EXPECT_TRUE(recall->wait(cache.store.now()));
}

TEST_F(LateReads, CutAScanShortOnlyIfTheDiskIsStuck) {
  const auto scan = std::move(cache.store.key_scans([] {}).back());
  EXPECT_TRUE(scan->wait(30, cache.store.now()));
  keep_the_disk_busy(60);
  EXPECT_TRUE(scan->wait(30, cache.store.now()));
  for (const bool must_wait : {true, false}) {
    cache.clock.advance_seconds(1);
    EXPECT_EQ(scan->wait(30, cache.store.now()).has_value(), must_wait);
  }
  EXPECT_EQ(scan->list(30, cache.store.now(), {}), KeyScan::State::kStalled);
}

// The disk's thread never runs, as on a disk that is far slower than the readers.
TEST(Flash, WhatAReadPushesOutOfRamIsWrittenFirst) {
  constexpr std::size_t kItems = 200;
  MemoryDisk disk{128 * kMiB};
  CacheOnDisk cache{disk, 16};
  cache.set_range(0, kItems, 200'000);
  std::vector<std::string> keys;
  keys.reserve(kItems);
  for (std::size_t number = 0; number < kItems; ++number) keys.push_back(key_for(number));
  for (const std::string& key : keys) {
    const auto fetch = cache.fetch({cache.store.key(key)});
    step_job(cache.store, "disk-reader");
    EXPECT_FALSE(fetch->wait(cache.store.now()));
    while (cache.store.maintenance_step()) {
    }
  }
  EXPECT_EQ(cache.count("extstore_objects_dropped"), 0);
  EXPECT_EQ(cache.count_right(0, kItems, 200'000), kItems);
}

TEST(Flash, IdleItemsStayHoweverFarTheWritersOutrunTheDisk) {
  for (const std::size_t size : {100, 16'000, 200'000}) {
    MemoryDisk disk{32 * kMiB};
    CacheOnDisk cache{disk, 8, 2, Eviction::kLru};
    const std::size_t idle = 9 * kMiB / (size + 50);
    cache.set_range(0, idle, size);
    cache.push_out_of_ram();
    cache.push_out_of_ram();
    for (; cache.fillers != 0; --cache.fillers)
      cache.erase("filler" + std::to_string(cache.fillers));
    cache.has_disk_threads = true;
    for (std::size_t write = 0; disk.bytes_written < 4 * disk.size(); ++write) {
      cache.set("busy" + std::to_string(write % 800), value_for(write, 16'000));
      if (write % 50 == 0) disk_step(cache.store);
    }
    cache.has_disk_threads = false;
    EXPECT_GT(cache.count("extstore_objects_dropped"), 0) << "the disk kept up";
    EXPECT_GT(cache.count("extstore_compact_rescues"), 2 * idle);
    EXPECT_EQ(cache.store.curve(cache.store.now()).reads, 0) << "no client has read";
    cache.finish_maintenance();
    EXPECT_EQ(cache.count_right(0, idle, size), idle) << size;
  }
}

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

class FlashFaults : public testing::TestWithParam<std::tuple<Fault, bool, std::size_t>> {};

TEST_P(FlashFaults, AreMissesAndCounted) {
  const auto [fault, hits_writes, size] = GetParam();
  const std::size_t items = 3 * kMiB / size;
  MemoryDisk disk{8 * kMiB};
  CacheOnDisk cache{disk};
  // The log then has older values of the same keys, in the same places.
  for (std::size_t number = 0; number < 3 * items; ++number)
    cache.set(key_for(number % items), value_for(~number, size));
  (hits_writes ? disk.write_fault : disk.read_fault) = fault;
  cache.set_range(0, items, size);
  cache.push_out_of_ram();
  const std::size_t found = cache.count_right(0, items, size);
  EXPECT_LT(found, items);
  EXPECT_EQ(cache.count("miss_from_extstore"), items - found);
  EXPECT_GE(cache.count("badcrc_from_extstore") + cache.count("extstore_io_errors"), items - found);

  disk.write_fault = disk.read_fault = Fault::kNone;
  cache.set_range(0, items, size);
  EXPECT_EQ(cache.count_right(0, items, size), items);
}

INSTANTIATE_TEST_SUITE_P(Kinds, FlashFaults,
                         testing::Combine(testing::Values(Fault::kError, Fault::kHalfDone,
                                                          Fault::kFlippedBits,
                                                          Fault::kSilentlyNothing),
                                          testing::Bool(), testing::Values(500, 200'000)));

TEST(Flash, ADiskThatKeepsFailingIsGivenUpAndRamServesOn) {
  for (const bool hits_writes : {false, true}) {
    MemoryDisk disk{64 * kMiB};
    CacheOnDisk cache{disk};
    cache.set_range(0, 5000, 1000);
    (hits_writes ? disk.write_fault : disk.read_fault) = Fault::kError;
    for (std::size_t second = 0; second <= FailureRun::kSeconds; ++second) {
      EXPECT_EQ(cache.count("extstore_failed"), 0);
      cache.push_out_of_ram();
      cache.count_range(20 * second, 20 * (second + 1));
      cache.clock.advance_seconds(1);
    }
    EXPECT_EQ(cache.count("extstore_failed"), 1);
    EXPECT_EQ(cache.count("extstore_objects_used"), 0);
    cache.set_range(0, 5000, 1000);
    EXPECT_EQ(cache.count_right(4900, 5000, 1000), 100);
  }
}

TEST(Flash, AGoodReadOfOnlyAHeadShowsThatTheDiskWorks) {
  MemoryDisk disk{64 * kMiB};
  CacheOnDisk cache{disk};
  cache.set_range(0, 5000, 1000);
  disk.read_fault = Fault::kError;
  cache.count_range(0, FailureRun::kFailures);
  cache.clock.advance_seconds(FailureRun::kSeconds);

  disk.read_fault = Fault::kNone;
  const std::string key = key_for(500);
  const auto head = cache.fetch({cache.store.key(key), 0});
  cache.serve_disk();
  ASSERT_EQ(cache.count("extstore_heads_read"), 1);
  disk.read_fault = Fault::kError;
  EXPECT_FALSE(cache.get(key_for(1000)));
  EXPECT_EQ(cache.count("extstore_failed"), 0);
}

TEST(Flash, RulesForDeletedPrefixesNeitherPileUpNorLetAnItemBack) {
  constexpr std::size_t kUsers = 20'000;
  MemoryDisk disk{64 * kMiB};
  CacheOnDisk cache{disk, 4};
  cache.set_range(10'000, 10'000 + 2 * kUsers, 1000);
  cache.push_out_of_ram();
  for (std::size_t user = 10'000; user < 10'000 + kUsers; ++user) {
    ASSERT_TRUE(cache.store.prefix_deleter().start({{key_for(user)}}));
    if (user % 50 == 0) cache.finish_maintenance();
  }
  cache.finish_maintenance();
  EXPECT_LT(cache.count("extstore_deleted_prefixes"), 500);
  EXPECT_EQ(cache.count_range(10'000, 10'000 + kUsers), 0);
  EXPECT_EQ(cache.count_range(10'000 + kUsers, 10'000 + 2 * kUsers), kUsers);
}

TEST(Flash, ScansListEveryKeyThoughItemsComeIntoRamMeanwhile) {
  MemoryDisk disk{64 * kMiB};
  CacheOnDisk cache{disk};
  cache.set_range(0, 12'000, 300);
  cache.count_right(0, 1000, 300);
  cache.erase(key_for(5000));
  cache.clock.advance_ticks(1);
  const Now now = cache.store.now();
  std::multiset<std::string> keys;
  const auto list = [&](std::string_view key, const ItemFacts&) { keys.emplace(key); };
  for (const auto& scan : cache.store.key_scans([] {})) {
    do {
      while (scan->wait(30, now)) cache.serve_disk();
    } while (scan->list(30, now, list) == KeyScan::State::kGoingOn);
    cache.count_range(2000, 2100);
  }
  EXPECT_LT(keys.size(), 12'400) << "few are listed twice";
  EXPECT_EQ(std::set(keys.begin(), keys.end()).size(), 11'999);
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
