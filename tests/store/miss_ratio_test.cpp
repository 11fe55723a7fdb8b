#include <gtest/gtest.h>

#include "client/traffic/workloads.hpp"
#include "tests/store/simulator_target.hpp"
#include "tests/store/store_target.hpp"

namespace cuckood::store {
namespace {

constexpr std::size_t kCacheBytes = 16 * kMiB;

// Of the workload's worst phase.
double miss_ratio(traffic::Target& target, std::string_view name) {
  traffic::Player player{target, kCacheBytes};
  double worst = 0;
  traffic::workload(name, kCacheBytes, 1).play(player, [&](const auto&, traffic::Score score) {
    worst = std::max(worst, score.miss_ratio());
  });
  return worst;
}

double miss_ratio(Eviction eviction, std::string_view name) {
  Cache cache{{.memory_bytes = kCacheBytes, .shards = 4, .eviction = eviction}};
  StoreTarget target{cache};
  return miss_ratio(target, name);
}

struct Case {
  std::string_view workload;
  double most;
  Eviction wrong_rule;

  friend std::ostream& operator<<(std::ostream& out, const Case& each) {
    return out << each.workload;
  }
};

class MissRatioTest : public testing::TestWithParam<Case> {};

TEST_P(MissRatioTest, IsLowByDefaultAndHighUnderTheWrongRule) {
  const auto& [workload, most, wrong_rule] = GetParam();
  EXPECT_LE(miss_ratio(Eviction::kAdaptive, workload), most);
  EXPECT_GT(miss_ratio(wrong_rule, workload), most);
}

constexpr std::array kCases{Case{"recent", 0.01, Eviction::kS3Fifo},
                            Case{"once", 0.01, Eviction::kS3Fifo},
                            Case{"burst", 0.01, Eviction::kS3Fifo},
                            Case{"burst-after-zipf", 0.01, Eviction::kS3Fifo},
                            Case{"logins", 0.01, Eviction::kS3Fifo},
                            Case{"shift", 0.05, Eviction::kS3Fifo},
                            Case{"interrupted-burst", 0.01, Eviction::kS3Fifo},
                            Case{"oversized-burst", 0.15, Eviction::kS3Fifo},
                            Case{"burst-amid-zipf", 0.01, Eviction::kS3Fifo},
                            Case{"once-amid-double-writes", 0.01, Eviction::kS3Fifo},
                            Case{"flood-of-two-sizes", 0.01, Eviction::kLru},
                            Case{"repeated-bursts", 0.01, Eviction::kS3Fifo},
                            Case{"once-after-zipf", 0.01, Eviction::kS3Fifo},
                            Case{"recent-after-zipf", 0.01, Eviction::kS3Fifo},
                            Case{"burst-amid-working-set", 0.01, Eviction::kS3Fifo},
                            Case{"burst-after-loop", 0.01, Eviction::kS3Fifo},
                            Case{"idle-logins", 0.01, Eviction::kLru},
                            Case{"flood", 0.01, Eviction::kLru},
                            Case{"scan", 0.01, Eviction::kLru},
                            Case{"idle-small", 0.01, Eviction::kLru},
                            Case{"idle-large", 0.01, Eviction::kLru},
                            Case{"loop", 0.65, Eviction::kLru},
                            Case{"steady-zipf", 0.225, Eviction::kLru},
                            Case{"zipf-amid-flood", 0.25, Eviction::kLru}};
INSTANTIATE_TEST_SUITE_P(Traffic, MissRatioTest, testing::ValuesIn(kCases));

// Both fixed rules get this right, so it has no wrong one.
TEST(MissRatio, ALargeWorkingSetIsHardlyHurtByAFlood) {
  EXPECT_LE(miss_ratio(Eviction::kAdaptive, "working-set-amid-flood"), 0.03);
}

TEST(MissRatio, ABurstIsNotTakenForTheFloodBeforeIt) {
  EXPECT_LE(miss_ratio(Eviction::kAdaptive, "burst-after-flood"), 0.01);
}

// By the worst class, since a total hides the one that loses.
double worst_class(std::string_view name, std::size_t cache_bytes) {
  Cache cache{{.memory_bytes = cache_bytes, .shards = default_shard_count(cache_bytes, 1)}};
  StoreTarget target{cache};
  traffic::Player player{target, cache_bytes};
  traffic::workload(name, cache_bytes, 1).play(player);
  double worst = 0;
  for (const auto& [each, score] : player.scores_by_class())
    worst = std::max(worst, score.miss_ratio());
  return worst;
}

TEST(MissRatio, SmallItemsThatAreSeldomReadStayBesideAStreamOfLargeOnes) {
  EXPECT_LE(worst_class("small-beside-large", 128 * kMiB), 0.02);
  EXPECT_LE(worst_class("small-beside-unread", 128 * kMiB), 0.02);
}

TEST(MissRatio, LargeItemsInUseAreNotStarvedByFarSmallerOnes) {
  const auto miss_ratios = [](Eviction eviction) {
    Cache cache{{.memory_bytes = kCacheBytes, .shards = 4, .eviction = eviction}};
    StoreTarget target{cache};
    traffic::Player player{target, kCacheBytes};
    traffic::Composer make{kCacheBytes, 1};
    const traffic::Keys small = make.new_keys(300);
    const traffic::Keys large = make.new_keys(20'000);
    blend(make.zipf(small, 0.8, 10, 8), make.zipf(large, 0.8, 3, 20)).play(player);
    const auto& scores = player.scores_by_class();
    return std::pair{scores.begin()->second.miss_ratio(), scores.rbegin()->second.miss_ratio()};
  };
  const auto [small, large] = miss_ratios(Eviction::kAdaptive);
  const auto [small_in_lru, large_in_lru] = miss_ratios(Eviction::kLru);
  EXPECT_LT(small, small_in_lru);
  EXPECT_LT(large, large_in_lru + 0.02);
}

TEST(Simulator, MissesAsOftenAsTheStoreDoesUnderTheSamePolicy) {
  for (const std::string_view workload : {"steady-zipf", "zipf-amid-flood", "recent"}) {
    for (const Eviction mode : {Eviction::kLru, Eviction::kS3Fifo, Eviction::kAdaptive}) {
      SimulatorTarget simulator{mode, kCacheBytes};
      double margin = mode == Eviction::kLru ? 0.005 : 0.01;
      if (workload == "recent" && mode == Eviction::kS3Fifo) margin = 0.05;  // It has few items.
      EXPECT_NEAR(miss_ratio(simulator, workload), miss_ratio(mode, workload), margin) << workload;
    }
  }
}

}  // namespace
}  // namespace cuckood::store
