#include <gtest/gtest.h>

#include <set>

#include "tests/store/cache_on_disk.hpp"

namespace cuckood::store {
namespace {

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

TEST(Flash, WritersDoNotWaitForADiskThatFallsBehind) {
  MemoryDisk disk{64 * kMiB};
  CacheOnDisk cache{disk};
  cache.has_disk_threads = true;  // Which never run.
  cache.set_range(0, 10'000, 1000);
  EXPECT_GT(cache.count("extstore_objects_dropped"), 6000);
  cache.has_disk_threads = false;
  EXPECT_EQ(cache.count_right(0, 100, 1000), 100) << "these are read from the buffer";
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

}  // namespace
}  // namespace cuckood::store
