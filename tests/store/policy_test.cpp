#include <gtest/gtest.h>

#include <set>

#include "client/traffic/phases.hpp"
#include "tests/store/store_target.hpp"

namespace cuckood::store {
namespace {

constexpr std::size_t kLimit = 16 * kMiB;

class PolicyTest : public testing::Test, public Cache {
 protected:
  explicit PolicyTest(Eviction eviction = Eviction::kAdaptive)
      : Cache{{.memory_bytes = kLimit, .shards = 4, .eviction = eviction}} {}

  // As a look-aside client does it.
  void read_range(std::size_t first, std::size_t end, std::size_t size) {
    for (std::size_t i = first; i < end; ++i) {
      if (!read(key_for(i))) set_range(i, i + 1, size);
    }
  }

  void play(const traffic::Phase& phase) {
    StoreTarget target{*this};
    traffic::Player player{target, kLimit};
    phase.play(player);
  }

  traffic::Composer make{kLimit, 1};
};

class S3FifoTest : public PolicyTest {
 protected:
  S3FifoTest() : PolicyTest{Eviction::kS3Fifo} {}
};

TEST_F(PolicyTest, AScanDoesNotPushOutItemsThatAreRead) {
  set_range(0, 20'000, 200);
  read_range(0, 20'000, 200);
  read_range(100'000, 400'000, 200);
  EXPECT_EQ(count_range(0, 20'000), 20'000);
}

TEST_F(PolicyTest, ItemsThatAreReadOnceAndLateStayUntilThenBesideHotOnes) {
  constexpr std::size_t kFit = kLimit / 1050;
  constexpr std::size_t kHot = kFit / 10;
  for (const std::size_t lag : {kFit / 8, kFit / 2}) {
    store.flush();
    finish_maintenance();
    set_range(0, kHot, 1000);
    for (std::size_t i = 0; i < 4 * kFit; ++i) {
      set_range(kFit + i, kFit + i + 1, 1000);
      ASSERT_TRUE(read(key_for(i % kHot))) << lag;
      ASSERT_TRUE(i < lag || read(key_for(kFit + i - lag))) << lag;
    }
  }
}

TEST_F(PolicyTest, UnreadItemsOfAnySizeLeaveInTheOrderTheyCame) {
  for (const std::size_t size : {5000, 20'000, 30'000, 50'000, 90'000}) {
    store.flush();
    finish_maintenance();
    const std::size_t fit = kLimit / size;
    set_range(0, 4 * fit, size);
    EXPECT_EQ(count_range(0, 3 * fit), 0) << size;
    EXPECT_EQ(count_range(4 * fit - fit * 9 / 10, 4 * fit), fit * 9 / 10) << size;
  }
}

TEST_F(PolicyTest, TheBetIsMadeWhileItPaysAndOnlyThen) {
  EXPECT_EQ(stats().eviction_share, 1);
  const traffic::Keys popular = make.new_keys(1000);
  for (int round = 0; round < 2; ++round) {
    play(make.zipf(popular, 0.9, 10, 15));
    EXPECT_LE(stats().eviction_share, 0.3);
    play(make.recent(make.new_keys(1000), traffic::Arrival::kMissed, 0.5, 0.45));
    EXPECT_EQ(stats().eviction_share, 1);
  }
}

TEST_F(PolicyTest, AFlushOrANewLimitCallsOffTheBet) {
  const traffic::Keys popular = make.new_keys(1000);
  play(make.zipf(popular, 0.9, 10, 10));
  ASSERT_LT(stats().eviction_share, 1);
  store.flush();
  EXPECT_EQ(stats().eviction_share, 1);

  play(make.zipf(popular, 0.9, 10, 10));
  ASSERT_LT(stats().eviction_share, 1);
  ASSERT_TRUE(store.set_memory_limit(2 * kLimit));
  EXPECT_EQ(stats().eviction_share, 1);
}

TEST_F(PolicyTest, ABurstStaysWhileThePolicyLearnsANewLimit) {
  const traffic::Keys popular = make.new_keys(4000);
  const traffic::Keys results = make.new_keys(4000);
  const std::size_t count = make.count(results, 0.25);
  play(make.zipf(popular, 0.9, 2.5, 8));
  ASSERT_TRUE(store.set_memory_limit(kLimit * 3 / 4));
  play(blend(make.zipf(popular, 0.9, 2.5, 0.25),
             arrive(results, traffic::Arrival::kWritten, count)));
  std::size_t kept = 0;
  for (std::size_t i = 0; i < count; ++i) kept += contains(results[i].key()) ? 1 : 0;
  EXPECT_EQ(kept, count);
}

TEST_F(PolicyTest, SmallItemsThatNobodyReadsCannotTakeOverTheCache) {
  for (std::size_t i = 0; i < 3000; ++i) {
    set_range(i, i + 1, 20'000);
    set_range(100'000 + 40 * i, 100'040 + 40 * i, 100);
  }
  EXPECT_GT(stats()["sheltered_bytes"], kLimit / 8);
  EXPECT_LT(stats()["sheltered_bytes"], kLimit * 26 / 100);
  EXPECT_EQ(count_range(2550, 3000), 450);
}

TEST_F(PolicyTest, CompactionDoesNotMakeOldItemsYoung) {
  constexpr std::size_t kOld = 6000;
  set_range(0, kOld + 8000, 1000);
  for (std::size_t i = 0; i < kOld; ++i) {
    if (i % 3 != 0) erase(key_for(i));
  }
  std::size_t next = 100'000;
  for (; stats()["evictions"] < kOld / 3 + 500; next += 50) set_range(next, next + 50, 1000);
  EXPECT_GT(stats()["bytes_moved"], kOld / 4 * 1000);
  EXPECT_LT(count_range(0, kOld), 100);
}

TEST_F(PolicyTest, AnOverwriteIsNotARead) {
  for (const std::size_t second_size : {1000, 900}) {
    for (std::size_t i = 0; i < 50'000; ++i) {
      for (const std::size_t size : {std::size_t{1000}, second_size}) set_range(i, i + 1, size);
    }
  }
  EXPECT_GT(stats()["evictions"], 0);
  EXPECT_EQ(stats()["promotions"], 0);
}

TEST_F(PolicyTest, SessionsThatWereReadAndRewrittenDoNotOutstayNewerOnes) {
  for (std::size_t i = 0; i < 40'000; ++i) {
    set_range(i, i + 1, 1000);
    for (int visit = 0; visit < 3; ++visit) {
      read(key_for(i));
      set_range(i, i + 1, i % 2 == 0 ? 1000 : 1001 + visit);
    }
  }
  EXPECT_EQ(stats()["promotions"], 0);
}

TEST_F(PolicyTest, AnOverwriteJustBeforeAnItemsTurnGivesItAFullLife) {
  set_range(0, 14'000, 1000);
  set_range(0, 1000, 1000);
  set_range(20'000, 30'000, 1000);
  EXPECT_EQ(count_range(0, 1000), 1000);
  EXPECT_EQ(count_range(1000, 2000), 0);
}

TEST_F(PolicyTest, AFewWritesAmongManyRefillsAreNotEvictedWithOlderOnesInTheirPage) {
  for (std::size_t round = 0; round < 100; ++round) {
    set_range(round, round + 1, 1000);
    read_range(1000 * (round + 1), 1000 * (round + 2), 1000);
    const std::size_t recent = std::min<std::size_t>(round + 1, 12);
    ASSERT_EQ(count_range(round + 1 - recent, round + 1), recent) << round;
  }
}

TEST_F(PolicyTest, StatsGiveTheIdleTimesOfTheLastItemEvictedAndOfTheNext) {
  set_range(0, 1000, 1000);
  for (int reads = 0; reads < 2; ++reads) read_range(0, 1000, 1000);
  clock.advance_seconds(1000);
  EXPECT_EQ(stats().oldest_idle_seconds, 1000);
  EXPECT_EQ(stats()["evicted_time"], 0);

  // The items that were read are older still, but are not in line.
  for (std::size_t second = 1; second <= 300; ++second) {
    set_range(1000 + 100 * second, 1100 + 100 * second, 1000);
    clock.advance_seconds(1);
  }
  const double life = static_cast<double>(stats()["curr_items"] - 1000) / 100;
  clock.advance_seconds(50);
  EXPECT_NEAR(static_cast<double>(stats()["evicted_time"]), life, 3);
  EXPECT_NEAR(static_cast<double>(stats().oldest_idle_seconds), life + 50, 3);
}

TEST_F(PolicyTest, AListingSeesEveryItemThatStaysWhileItemsChangeQueues) {
  set_range(0, 300, 100);
  set_range(1000, 1200, 10'000);
  std::set<std::string, std::less<>> seen;
  std::size_t next = 10'000;
  for (Scan scan = Internals::scan(store); !scan.done(); next += 100) {
    scan.step(20, store.now(), [&](ItemView item) { seen.emplace(item.key()); });
    set_range(1000, 1100, 10'000);
    read_range(1100, 1200, 10'000);
    if (next < 14'000) read_range(next, next + 100, 10'000);
  }
  EXPECT_GT(stats()["sheltered_bytes"], 0);
  for (std::size_t i = 0; i < 1200; ++i) {
    EXPECT_EQ(seen.contains(key_for(i)), i < 300 || i >= 1000) << i;
  }
}

TEST(Policy, ALimitTooLowForManyQueuesInEachShardFallsBackToTwo) {
  Cache cache{{.memory_bytes = 64 * kMiB, .shards = 32}};
  ASSERT_TRUE(cache.store.set_memory_limit(8 * kMiB));
  EXPECT_EQ(cache.stats().eviction_rule, "lru");
  ASSERT_TRUE(cache.store.set_memory_limit(16 * kMiB));
  EXPECT_EQ(cache.stats().eviction_rule, "cautious");
}

TEST(Policy, AnItemLargerThanTheCacheTakesOneTurnover) {
  Usage usage{1000, 100};
  usage.note({.hash = 1, .bytes = 1 << 20, .kind = Event::Kind::kBlindWrite, .is_new_item = true});
  EXPECT_EQ(usage.now(), kEpochsPerTurnover);
}

TEST_F(S3FifoTest, AKeyThatReturnsSoonAfterEvictionIsKept) {
  set_range(0, 100'000, 200);
  ASSERT_EQ(count_range(20'000, 21'000), 0);
  set_range(20'000, 21'000, 200);
  set_range(200'000, 400'000, 200);
  EXPECT_EQ(count_range(20'000, 21'000), 1000);
}

}  // namespace
}  // namespace cuckood::store
