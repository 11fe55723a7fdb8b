#include <gtest/gtest.h>

#include "client/traffic/workloads.hpp"
#include "tests/store/store_target.hpp"

namespace cuckood::store {
namespace {

Config config_of(std::size_t percent, bool evicts) {
  return {.memory_bytes = 8 * kMiB * percent / 100, .shards = 1, .evicts = evicts, .seed = 3};
}

// `hit_ratio_of` plays the traffic, and judges its second half.
void expect_true_curve(const std::function<double(Cache&)>& hit_ratio_of, bool evicts = true) {
  Cache told{config_of(100, evicts)};
  hit_ratio_of(told);
  const CurveReading curve = told.store.curve(told.store.now());
  EXPECT_TRUE(curve.has_enough_samples);
  for (std::size_t i = 0; i < curve.hit_ratios.size(); ++i) {
    Cache real{config_of(CurveReading::kPercents[i], evicts)};
    EXPECT_NEAR(curve.hit_ratios[i], hit_ratio_of(real), 0.04) << CurveReading::kPercents[i] << '%';
  }
}

// Look-aside reads of uniform keys. After each it calls after_read(another key, number).
template <class AfterRead>
double hit_ratio_with(Cache& cache, std::uint32_t ttl, AfterRead after_read) {
  constexpr std::size_t kReads = 120'000;
  Random random{1};
  std::size_t hits = 0;
  for (std::size_t read = 0; read < kReads; ++read) {
    const std::string key = key_for(random.next() % 10'000);
    const bool hit = cache.read(key);
    if (!hit)
      cache.set(key, value_for(0, 2000), ttl == 0 ? Expiry::never() : cache.in_seconds(ttl));
    hits += hit && read >= kReads / 2 ? 1 : 0;
    after_read(key_for(random.next() % 10'000), read);
    if (read % 64 == 0) cache.finish_maintenance();
  }
  return static_cast<double>(hits) / (kReads / 2.0);
}

TEST(Curve, ItIsWhatCachesOfThoseSizesGiveOnZipfTraffic) {
  expect_true_curve([](Cache& cache) {
    StoreTarget target{cache};
    traffic::Player player{target, 8 * kMiB};
    return 1 - traffic::workload("steady-zipf", 8 * kMiB, 1).play(player).miss_ratio();
  });
}

TEST(Curve, MoreMemoryDoesNotKeepItemsThatExpire) {
  expect_true_curve([](Cache& cache) {
    return hit_ratio_with(cache, 10, [&](const std::string&, std::size_t read) {
      if (read % 250 == 0) cache.clock.advance_ticks(1);
    });
  });
}

TEST(Curve, NorThoseThatAreDeletedAfterTheirEviction) {
  expect_true_curve([](Cache& cache) {
    return hit_ratio_with(cache, 0, [&](const std::string& key, std::size_t read) {
      if (read % 2 == 0) cache.access(key, [](Entry& entry) { entry.erase(); });
    });
  });
}

TEST(Curve, ItKnowsThatALargerCacheWouldTakeTheWritesThatThisOneRefuses) {
  const auto traffic = [](Cache& cache) { return hit_ratio_with(cache, 0, [](auto&&...) {}); };
  expect_true_curve(traffic, false);
}

TEST(Curve, ItSaysWhenItHasSeenTooLittle) {
  Cache cache;
  cache.set("pear", "green");
  for (int reads = 0; reads < 50; ++reads) cache.read("pear");
  EXPECT_FALSE(cache.store.curve(cache.store.now()).has_enough_samples);
  for (int reads = 0; reads < 5000; ++reads) cache.read("pear");
  const CurveReading curve = cache.store.curve(cache.store.now());
  EXPECT_TRUE(curve.has_enough_samples);
  EXPECT_EQ(curve.hit_ratios.front(), 1);
}

}  // namespace
}  // namespace cuckood::store
