#include <gtest/gtest.h>

#include "client/traffic/workloads.hpp"
#include "store/eviction/simulator.hpp"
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
                            Case{"idle-logins", 0.01, Eviction::kLru},
                            Case{"flood", 0.01, Eviction::kLru},
                            Case{"scan", 0.01, Eviction::kLru},
                            Case{"steady-zipf", 0.225, Eviction::kLru},
                            Case{"zipf-amid-flood", 0.25, Eviction::kLru}};
INSTANTIATE_TEST_SUITE_P(Traffic, MissRatioTest, testing::ValuesIn(kCases));

// Both fixed rules get this right, and the adaptive policy's most cautious one does not.
TEST(MissRatio, ALargeWorkingSetIsHardlyHurtByAFlood) {
  EXPECT_LE(miss_ratio(Eviction::kAdaptive, "working-set-amid-flood"), 0.03);
}

class SimulatorTarget final : public traffic::Target {
 public:
  explicit SimulatorTarget(const Rule& rule) : simulator_{rule} {}

  void run(std::span<traffic::Request> requests) override {
    // The store also keeps a cushion of free pages, and some that are half empty.
    constexpr double kUsable = kCacheBytes * 0.96;
    for (traffic::Request& request : requests) {
      const std::string key = request.object.key();
      const auto bytes = static_cast<std::uint32_t>(sizeof(Item) + key.size() +
                                                    request.object.bytes + kIndexBytesPerItem);
      const auto kind = request.is_read ? Event::Kind::kMiss : Event::Kind::kRefill;
      const auto found =
          simulator_.play({.hash = hash_of(key, 0), .bytes = bytes, .kind = kind}, bytes / kUsable);
      request.missed = request.is_read && found == 0;
    }
  }

 private:
  Simulator simulator_;
};

TEST(Simulator, MissesAsOftenAsTheStoreDoesUnderTheSameRule) {
  for (const std::string_view workload : {"steady-zipf", "zipf-amid-flood", "recent"}) {
    SimulatorTarget lru{kLruRule};
    SimulatorTarget s3fifo{kS3FifoRule};
    EXPECT_NEAR(miss_ratio(lru, workload), miss_ratio(Eviction::kLru, workload), 0.005) << workload;
    const double margin = workload == "recent" ? 0.05 : 0.01;  // It has few items.
    EXPECT_NEAR(miss_ratio(s3fifo, workload), miss_ratio(Eviction::kS3Fifo, workload), margin)
        << workload;
  }
}

}  // namespace
}  // namespace cuckood::store
