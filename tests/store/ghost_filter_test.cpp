#include "store/eviction/ghost_filter.hpp"

#include <gtest/gtest.h>

#include "tests/store/fixture.hpp"

namespace cuckood::store {
namespace {

class GhostFilterTest : public testing::Test {
 protected:
  static constexpr std::size_t kWindow = 2 * GhostFilter::kSlotsPerPage * 9 / 10;

  GhostFilterTest() {
    filter.resize(2);
    while (filter.wants_page()) {
      const PageId page = pool.take();
      std::memset(pool.bytes(page), 0, kPageBytes);
      filter.add_page(page);
    }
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

  PagePool pool{8 * kMiB};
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
  filter.resize(0);
  remember_range(0, 10);
  EXPECT_EQ(recall_range(0, 10), 0);
  EXPECT_EQ(pool.used_pages(), 0);
}

}  // namespace
}  // namespace cuckood::store
