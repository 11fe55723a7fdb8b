#include "store/eviction/ghost_filter.hpp"

#include <gtest/gtest.h>

#include "store/eviction/ghosts.hpp"
#include "tests/store/fixture.hpp"

namespace cuckood::store {
namespace {

template <class Filter>
void give_pages(PagePool& pool, Filter& filter) {
  while (filter.wants_page()) {
    const PageId page = pool.take();
    std::memset(pool.bytes(page), 0, kPageBytes);
    filter.add_page(page);
  }
}

class GhostFilterTest : public testing::Test {
 protected:
  static constexpr std::size_t kWindow = 2 * GhostFilter::kSlotsPerPage * 9 / 10;

  GhostFilterTest() {
    filter.reset(2);
    give_pages(pool, filter);
  }

  static Hash hash(std::size_t number) { return hash_of(key_for(number), 7); }

  void remember_range(std::size_t first, std::size_t end, std::size_t window = kWindow) {
    for (std::size_t i = first; i < end; ++i) filter.remember(hash(i), window);
  }
  std::size_t recall_range(std::size_t first, std::size_t end) {
    std::size_t recalled = 0;
    for (std::size_t i = first; i < end; ++i) recalled += filter.recall(hash(i)) ? 1 : 0;
    return recalled;
  }

  PagePool pool{8 * kMiB, Config{}.system_page_bytes};
  GhostFilter filter{pool};
};

TEST_F(GhostFilterTest, HasNoFalseNegativesWithinItsWindowAtFullLoad) {
  constexpr std::size_t kTotal = 300'000;
  constexpr std::size_t kRecent = kWindow / 5 * 4;
  remember_range(0, kTotal);
  EXPECT_EQ(recall_range(kTotal - kRecent, kTotal), kRecent);
}

TEST_F(GhostFilterTest, MistakesAboutOneStrangerInAThousand) {
  remember_range(0, 100'000);
  const std::size_t mistaken = recall_range(1'000'000, 1'200'000);
  EXPECT_GT(mistaken, 100);
  EXPECT_LT(mistaken, 250);
}

TEST_F(GhostFilterTest, RecallingAKeyDeletesItAndNoOther) {
  remember_range(0, 1000);
  EXPECT_EQ(recall_range(0, 500), 500);
  EXPECT_EQ(recall_range(0, 500), 0);
  EXPECT_EQ(recall_range(500, 1000), 500);
}

TEST_F(GhostFilterTest, OldKeysLapseAndDoNotComeBackWhenEpochsRepeat) {
  remember_range(0, 5000, 100);
  EXPECT_EQ(recall_range(0, 4900), 0);
  EXPECT_EQ(recall_range(4920, 5000), 80);
}

TEST_F(GhostFilterTest, WithoutPagesItRemembersNothing) {
  filter.reset(0);
  remember_range(0, 10);
  EXPECT_EQ(recall_range(0, 10), 0);
  EXPECT_EQ(pool.used_pages(), 0);
}

TEST_F(GhostFilterTest, GrowingOrShrinkingForgetsNothingAndTheOldFilterGoesInTime) {
  filter.reset(0);
  Ghosts ghosts{pool};
  std::size_t next = 0;
  const auto remember = [&](std::size_t count) {
    for (; count != 0; --count) ghosts.remember(hash(next++));
  };
  ghosts.fit(10'000);
  give_pages(pool, ghosts);
  for (const auto& [items, pages] : {std::pair{100'000, 8}, std::pair{5000, 1}}) {
    remember(1000);
    ghosts.fit(items);
    remember(1000);
    give_pages(pool, ghosts);
    remember(1000);
    for (std::size_t i = next - 3000; i < next; ++i) ASSERT_TRUE(ghosts.recall(hash(i))) << items;
    remember(items);
    EXPECT_EQ(pool.used_pages(), pages);
  }
}

}  // namespace
}  // namespace cuckood::store
