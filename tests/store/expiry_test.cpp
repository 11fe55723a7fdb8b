#include <gtest/gtest.h>

#include <set>

#include "tests/store/fixture.hpp"

namespace cuckood::store {
namespace {

class ExpiryTest : public testing::Test, public Cache {};

TEST_F(ExpiryTest, AnItemGoesNeverEarlyAndAtMostATickLate) {
  set("pear", "green", in_seconds(10));
  clock.advance_seconds(10);
  EXPECT_TRUE(contains("pear"));
  clock.advance_ticks(1);
  EXPECT_FALSE(contains("pear"));
}

TEST_F(ExpiryTest, ALifetimeReadsBackAsGivenForAWholeSecond) {
  const Expiry expiry = in_seconds(100);
  clock.advance_ticks(kTicksPerSecond - 1);
  EXPECT_EQ(expiry.seconds_left(clock.read()), 100);
  clock.advance_ticks(1);
  EXPECT_EQ(expiry.seconds_left(clock.read()), 99);
}

TEST_F(ExpiryTest, SteppingTheWallClockForwardMovesDatesButNotLifetimes) {
  set("lifetime", "v", in_seconds(60));
  set("date", "v", Expiry::on_date(clock.read().unix_seconds + 60));
  clock.step_wall_clock(3600);

  EXPECT_TRUE(contains("lifetime"));
  EXPECT_FALSE(contains("date"));
}

TEST_F(ExpiryTest, SteppingTheWallClockBackMovesDatesButNotLifetimes) {
  set("lifetime", "v", in_seconds(60));
  set("date", "v", Expiry::on_date(clock.read().unix_seconds + 60));
  clock.step_wall_clock(-3600);
  clock.advance_seconds(61);
  finish_maintenance();

  EXPECT_EQ(stats()["curr_items"], 1);
  EXPECT_TRUE(contains("date"));
  clock.advance_seconds(3601);
  finish_maintenance();
  EXPECT_EQ(stats()["curr_items"], 0);
}

TEST_F(ExpiryTest, ExpiredItemsAreReclaimedWithoutBeingRead) {
  set_range(0, 50'000, 100, in_seconds(5));
  set_range(50'000, 50'010, 200'000, in_seconds(5));
  clock.advance_seconds(6);
  finish_maintenance();

  EXPECT_EQ(stats()["expired_unfetched"], 50'010);
  EXPECT_EQ(stats().item_pages, 0);
}

TEST_F(ExpiryTest, MixedLifetimesAreReclaimedAsTheyEnd) {
  for (std::uint32_t i = 0; i < 40'000; ++i) {
    set(key_for(i), value_for(i, 100), i % 5 == 4 ? Expiry::never() : in_seconds(10 + i % 5 * 10));
  }
  clock.advance_seconds(1);
  for (std::size_t left = 32'000; left >= 8000; left -= 8000) {
    clock.advance_seconds(10);
    finish_maintenance();
    // A page is not swept for less than a sixteenth of itself.
    EXPECT_NEAR(static_cast<double>(stats()["curr_items"]), static_cast<double>(left), 200);
  }
  EXPECT_EQ(stats()["curr_items"], 8000);
}

TEST_F(ExpiryTest, AShortenedLifetimeIsSweptInTime) {
  set("pear", "green");
  with_item("pear", [&](Entry& entry) { entry.set_expiry(in_seconds(1)); });
  clock.advance_seconds(2);
  finish_maintenance();
  EXPECT_EQ(stats()["curr_items"], 0);
}

TEST_F(ExpiryTest, AnIdleStoreHasNoMaintenanceToDo) {
  set_range(0, 10'000, 100, in_seconds(1000));
  finish_maintenance();
  // The policy takes its last few samples a moment later.
  clock.advance_seconds(1);
  finish_maintenance();
  clock.advance_seconds(10);
  EXPECT_FALSE(store.maintenance_step());
}

TEST(SweepSchedule, ItFindsEachDuePageOnceAndLooksAtFewOthers) {
  // The limit is raised to more pages than fit in one run of each group. Their bytes are never
  // touched.
  constexpr PageId kPages = 300'000;
  PagePool pool{kPages * kPageBytes, kPageBytes};
  ASSERT_TRUE(pool.set_limit(64 << 20));
  SweepSchedule schedule{pool};
  ASSERT_TRUE(pool.set_limit(kPages * kPageBytes));
  for (PageId count = 0; count < kPages; ++count) schedule.set(pool.take(), 1000);
  const std::set<PageId> planted{0, 31, 32, 131'071, 131'072, 262'150, kPages - 1};
  for (const PageId page : planted) schedule.set(page, 5);

  std::multiset<PageId> found;
  const auto steps_at = [&](Tick now) {
    std::size_t steps = 0;
    for (; schedule.has_work(now); ++steps) {
      if (const PageId page = schedule.find_due(now); page != kNoPage) {
        found.insert(page);
        schedule.set(page, kNeverTick);
      }
    }
    return steps;
  };
  EXPECT_EQ(steps_at(4), 0);
  EXPECT_LT(steps_at(5), 20);
  EXPECT_TRUE(std::ranges::equal(found, planted));
  EXPECT_EQ(steps_at(999), 0);
  steps_at(1000);
  EXPECT_EQ(found.size(), kPages);
}

TEST(SweepSchedule, InALargeCacheItLooksOnlyAtTheNeighboursOfADuePage) {
  constexpr PageId kPages = 300'000;
  PagePool pool{kPages * kPageBytes, kPageBytes};
  SweepSchedule schedule{pool};
  // All are due without its knowing, so it returns each page that it looks at.
  for (PageId count = 0; count < kPages; ++count) pool[pool.take()].sweep_at = 5;
  schedule.set(1000, 5);

  std::set<PageId> looked_at;
  while (schedule.has_work(5)) {
    if (const PageId page = schedule.find_due(5); page != kNoPage) looked_at.insert(page);
  }
  EXPECT_TRUE(looked_at.contains(1000));
  EXPECT_LE(looked_at.size(), 32);
}

TEST_F(ExpiryTest, ADelayedFlushTakesWhatWasStoredUntilThen) {
  set("before", "v");
  store.flush_at(in_seconds(5));
  set("during", "v");
  EXPECT_TRUE(contains("before"));
  clock.advance_seconds(6);
  set("after", "v");

  EXPECT_FALSE(contains("before"));
  EXPECT_FALSE(contains("during"));
  EXPECT_TRUE(contains("after"));
}

TEST_F(ExpiryTest, AFlushCancelsADelayedOne) {
  store.flush_at(in_seconds(5));
  store.flush();
  set("pear", "green");
  clock.advance_seconds(6);
  EXPECT_TRUE(contains("pear"));
}

}  // namespace
}  // namespace cuckood::store
