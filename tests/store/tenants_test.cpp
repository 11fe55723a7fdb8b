#include <gtest/gtest.h>

#include <map>
#include <set>

#include "tests/store/memory_disk.hpp"
#include "tests/store/snapshots.hpp"

namespace cuckood::store {
namespace {

using Specs = std::vector<TenantSpec>;

std::string short_text(Random& random, std::size_t most) {
  constexpr std::string_view kBytes{"\0ab\xff", 4};
  std::string text(1 + random.next() % most, '\0');
  for (char& byte : text) byte = kBytes[random.next() % kBytes.size()];
  return text;
}

TEST(TenantMap, TheLongestPrefixDecidesAndItsKeySetsAgree) {
  Random random{1};
  for (int round = 0; round < 300; ++round) {
    Specs specs{{"a"}, {"b"}, {"c"}};
    std::map<std::string, std::string> owners;
    for (int count = 0; count < 12; ++count) {
      TenantSpec& spec = specs[count % specs.size()];
      const std::string prefix = count < 3 ? std::string(count + 1, 'a') : short_text(random, 4);
      if (owners.emplace(prefix, spec.name).second) spec.prefixes.push_back(prefix);
    }
    const TenantMap map{specs, {}};
    const TenantSet chosen{random.next() % 16};
    const std::string under = round % 2 == 0 ? "" : short_text(random, 2);
    const std::vector<KeySet> sets = map.keys_of(chosen, under);
    for (int count = 0; count < 200; ++count) {
      const std::string key = short_text(random, 5);
      std::string owner;
      for (const auto& [prefix, name] : owners) owner = key.starts_with(prefix) ? name : owner;
      ASSERT_EQ(map.name_of(map.owner_of(key)), owner);
      const auto set =
          std::ranges::find_if(sets, [&](const KeySet& each) { return each.contains(key); });
      ASSERT_EQ(set != sets.end(), chosen[map.owner_of(key)] && key.starts_with(under));
      if (set == sets.end()) continue;
      ASSERT_TRUE(map.owners_of(*set)[map.owner_of(key)]);
      ASSERT_EQ(KeySet::decode(set->encoded()), *set);
    }
  }
}

struct Shared : Cache {
  explicit Shared(const Specs& specs, Config config = {.memory_bytes = 16 * kMiB, .shards = 2})
      : Cache{(config.tenants = specs.size(), config)} {
    store.set_tenants(specs);
  }

  // Returns how many were stored.
  std::size_t write(const std::string& prefix, std::size_t count, std::size_t size,
                    std::size_t reads = 0) {
    std::size_t stored = 0;
    for (std::size_t number = 0; number < count; ++number) {
      const std::string key = prefix + std::to_string(number);
      stored += set(key, value_for(number, size)) ? 1 : 0;
      for (std::size_t done = 0; done < reads; ++done) read(key);
      if (number * size % 50'000 < size) finish_maintenance();
    }
    return stored;
  }
  std::size_t count(const std::string& prefix, std::size_t end) {
    std::size_t found = 0;
    for (std::size_t number = 0; number < end; ++number)
      found += contains(prefix + std::to_string(number)) ? 1 : 0;
    return found;
  }
  TenantStats of(std::string_view key) { return stats().tenants[store.key(key).tenant]; }
  void flush(std::string_view key) {
    const TenantSet tenant = TenantSet{}.set(store.key(key).tenant);
    static_cast<void>(store.prefix_deleter().start_flush(*store.tenant_map(), tenant));
    finish_maintenance();
  }
};

const Specs kWebAndLogs{{"web", {"web:"}, 0.3}, {"logs"}};

TEST(Tenants, OneUnderItsReserveLosesNothingToAnyKindOfNeighbour) {
  for (const Eviction eviction : {Eviction::kAdaptive, Eviction::kLru, Eviction::kS3Fifo}) {
    for (const double others_reserve : {0.0, 0.7}) {
      for (const std::size_t size : {10, 2000, 200'000}) {
        Shared cache{{kWebAndLogs[0], {"logs", {}, others_reserve}},
                     {.memory_bytes = 8 * kMiB, .shards = 2, .eviction = eviction}};
        cache.write("web:", 2300, 1000);
        ASSERT_GT(cache.of("web:").held_bytes * 100, cache.of("web:").reserve_bytes * 95);
        cache.write("log:", 16 * kMiB / (size + 50), size, size == 2000 ? 3 : 0);
        EXPECT_GT(cache.of("log:").evictions, 0);
        EXPECT_EQ(cache.count("web:", 2300), 2300) << size << ' ' << others_reserve;
      }
    }
  }
}

TEST(Tenants, AnUnusedReserveIsLentAndComesBack) {
  Shared cache{{{"web", {"web:"}, 0.7}, {"logs"}}};
  Shared alone{{{"logs"}}};
  for (Shared* each : {&cache, &alone}) each->write("log:", 30'000, 1000, 3);
  EXPECT_GT(cache.of("log:").items * 100, alone.of("log:").items * 97);
  cache.write("web:", 10'500, 1000);
  EXPECT_EQ(cache.count("web:", 10'500), 10'500);
}

TEST(Tenants, SpareMemoryGoesWhereItEarnsHits) {
  Shared cache{{{"web", {"web:"}}, {"logs"}}};
  Random random{1};
  std::size_t late_misses = 0;
  for (std::size_t step = 0; step < 100'000; ++step) {
    const std::string key = "web:" + std::to_string(random.next() % 11'000);  // 70% of the cache.
    if (!cache.read(key))
      late_misses += cache.set(key, value_for(0, 1000)) && step >= 50'000 ? 1 : 0;
    cache.set("log:" + std::to_string(step), value_for(0, 1000));
    if (step % 50 == 0) cache.finish_maintenance();
  }
  EXPECT_LT(late_misses, 2500);  // With half of the cache, it would be 15,000.
}

TEST(Tenants, WithoutEvictionsAReserveIsKeptFree) {
  Shared cache{kWebAndLogs, {.memory_bytes = 16 * kMiB, .shards = 2, .evicts = false}};
  EXPECT_LT(cache.write("log:", 20'000, 1000), 11'000);
  EXPECT_EQ(cache.write("web:", 4400, 1000), 4400);
}

TEST(Tenants, KeysThatChangeTenantAreKeptAndCountedAnew) {
  for (const bool lets_it_sort_first : {true, false}) {
    Shared cache{{{"logs"}}};
    cache.write("web:", 4000, 1000);
    cache.write("log:", 10'000, 1000);
    cache.store.set_tenants(kWebAndLogs);
    if (lets_it_sort_first) cache.finish_maintenance();
    for (std::size_t number = 0; number < 40'000; ++number)
      cache.set(key_for(number), value_for(0, 1000));
    EXPECT_EQ(cache.count("web:", 4000), 4000);
    EXPECT_EQ(cache.of("web:").items, 4000);
  }
}

TEST(Tenants, AFlushFindsKeysThatChangeTenantMeanwhile) {
  Shared cache{kWebAndLogs};
  cache.write("web:", 4000, 1000);
  const std::uint64_t number =
      cache.store.prefix_deleter().start_flush(*cache.store.tenant_map(), 0b10);
  cache.store.maintenance_step();
  cache.store.set_tenants({{"other", {"w"}}, {"web", {"x"}}});
  cache.finish_maintenance();
  EXPECT_TRUE(cache.store.prefix_deleter().is_done(number));
  EXPECT_EQ(cache.count("web:", 4000), 0);
}

struct SharedOnDisk : Shared {
  explicit SharedOnDisk(MemoryDisk& disk, const Specs& specs, std::size_t mib = 4)
      : Shared{specs, {.memory_bytes = mib * kMiB, .shards = 2}} {
    disk.open();
    store.use_disk(disk, {.largest_item_bytes = 256 * 1024, .reader_threads = 1});
  }
};

TEST(Tenants, TheDiskFollowsTheReserves) {
  MemoryDisk disk{32 * kMiB};
  SharedOnDisk cache{disk, kWebAndLogs};
  cache.write("web:", 8500, 1000);
  cache.write("log:", 50'000, 3000);
  EXPECT_LT(disk.bytes_written, 2 * 50'000 * 3000);
  EXPECT_EQ(cache.count("web:", 8500), 8500);
}

TEST(Tenants, SoDoesItsIndex) {
  MemoryDisk disk{128 * kMiB};
  SharedOnDisk cache{disk, kWebAndLogs};
  const std::size_t most = cache.store.disk_sizes()->most_items;
  cache.write("web:", most / 8, 100);
  cache.write("log:", 3 * most, 10);
  EXPECT_GT(cache.stats().optional_count("extstore_objects_evicted"), most);
  EXPECT_GE(cache.count("web:", most / 8), most / 8 - most / 8000);
}

TEST(Tenants, AFlushReachesTheDiskAndOutlastsARestartWithOtherTenants) {
  for (const std::string flushed : {"web:", "web:admin:", "log:"}) {
    MemoryDisk disk{32 * kMiB};
    const std::array<std::string, 3> prefixes{"web:", "web:admin:", "log:"};
    std::optional<SharedOnDisk> cache{
        std::in_place, disk, Specs{kWebAndLogs[0], kWebAndLogs[1], {"admin", {"web:admin:"}}}};
    for (const std::string& prefix : prefixes) cache->write(prefix, 4000, 1000);
    cache->flush(flushed);
    const std::string snapshot = saved(*cache);
    cache.emplace(disk, Specs{{"all"}});
    EXPECT_FALSE(load(*cache, snapshot).fault);
    for (const std::string& prefix : prefixes)
      EXPECT_EQ(cache->count(prefix, 4000), prefix == flushed ? 0 : 4000) << flushed << prefix;
  }
}

TEST(Tenants, ASmallerCacheLoadsEachReserveWhole) {
  Shared large{kWebAndLogs, {.memory_bytes = 64 * kMiB, .shards = 2}};
  large.write("web:", 4400, 1000);
  large.write("log:", 40'000, 1000, 2);
  Shared small{kWebAndLogs};
  EXPECT_FALSE(load(small, saved(large)).fault);
  EXPECT_EQ(small.count("web:", 4400), 4400);
}

TEST(Tenants, NoValueIsCompressedWithAnothersDictionary) {
  Shared cache{kWebAndLogs, {.memory_bytes = 64 * kMiB, .shards = 2, .compresses = true}};
  std::map<std::string, std::set<DictionaryId>> dictionaries;
  for (const std::string prefix : {"web:", "log:"}) {
    for (std::size_t number = 0; number < 6000; ++number)
      cache.set(prefix + std::to_string(number), record_for(number, 500));
    cache.finish_compression();
    for (std::size_t number = 0; number < 5000; ++number) {
      cache.with_item(prefix + std::to_string(number), [&](Entry& entry) {
        dictionaries[prefix].insert(entry.item().encoding().dictionary());
      });
    }
    dictionaries[prefix].erase(kNoDictionary);
    EXPECT_FALSE(dictionaries[prefix].empty());
  }
  for (const DictionaryId id : dictionaries["web:"])
    EXPECT_FALSE(dictionaries["log:"].contains(id));
  cache.flush("web:");
  cache.finish_compression();
  EXPECT_EQ(cache.stats()["compress_dictionaries"], dictionaries["log:"].size());
}

}  // namespace
}  // namespace cuckood::store
