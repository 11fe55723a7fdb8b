#include <gtest/gtest.h>

#include "tests/store/cache_on_disk.hpp"

namespace cuckood::store {
namespace {

using Fault = MemoryDisk::Fault;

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

}  // namespace
}  // namespace cuckood::store
