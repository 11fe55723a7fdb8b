#include <gtest/gtest.h>

#include <set>

#include "tests/store/snapshots.hpp"

namespace cuckood::store {
namespace {

constexpr std::size_t kRecordBytes = 600;

std::string random_bytes(std::uint64_t seed, std::size_t size, std::string_view alphabet = {}) {
  std::string bytes;
  for (Random random{seed}; bytes.size() < size;) {
    const std::uint64_t draw = random.next() >> 32;
    bytes += alphabet.empty() ? static_cast<char>(draw) : alphabet[draw % alphabet.size()];
  }
  return bytes;
}

// Its background work keeps up with the writer.
struct CompressingCache : Cache {
  explicit CompressingCache(std::size_t mib, bool evicts = true, bool compresses = true)
      : Cache{{.memory_bytes = mib * kMiB,
               .shards = 2,
               .evicts = evicts,
               .compresses = compresses}} {}

  // Returns how many were stored.
  template <class ValueOf>
  std::size_t write(std::size_t count, ValueOf value_of) {
    std::size_t stored = 0;
    for (const std::size_t end = written + count; written < end; ++written) {
      stored += set(key_for(written), value_of(written)) ? 1 : 0;
      if (written % 100 == 0) finish_maintenance();
      if (written % 1000 == 0) clock.advance_ticks(1);
    }
    finish_compression();
    return stored;
  }

  std::size_t write_records(std::size_t count, std::uint64_t shape = 0) {
    return write(count,
                 [&](std::size_t number) { return record_for(number, kRecordBytes, shape); });
  }

  // Of the values that were written last, compressed or not.
  double ratio_of_last(std::size_t count) {
    double plain = 0;
    double stored = 0;
    for (std::size_t number = written - count; number < written; ++number) {
      with_item(key_for(number), [&](Entry& entry) {
        plain += static_cast<double>(entry.item().value_size());
        stored += static_cast<double>(entry.item().stored_size());
      });
    }
    return plain / stored;
  }

  bool is_compressed(std::string_view key) {
    bool compressed = false;
    with_item(key, [&](Entry& entry) { compressed = entry.item().encoding().is_compressed(); });
    return compressed;
  }

  std::size_t written = 0;
};

TEST(Compression, IsNotAWrite) {
  CompressingCache cache{16};
  const auto describe = [&](std::string_view key) {
    std::string text;
    cache.with_item(key, [&](Entry& entry) {
      const ItemView item = entry.item();
      text = testing::PrintToString(
          std::tuple{item.value(), item.value_size(), item.total_size(), item.flags(), item.cas(),
                     item.accessed_at(), item.recent_reads(), item.marks().fetched,
                     item.marks().stale, item.expiry() == Expiry::never()});
    });
    return text;
  };
  std::map<std::string, std::string> before;
  for (const std::size_t size : {100, 20'000, 32'767, 32'768, 32'769, 65'536, 900'000}) {
    const std::string key = "size " + std::to_string(size);
    cache.set(key, record_for(size, size), cache.in_seconds(100), 77);
    cache.get(key);
    cache.with_item(key, [](Entry& entry) { entry.set_marks({.fetched = true, .stale = true}); });
    before[key] = describe(key);
  }
  // A page is compressed once it is full.
  std::size_t fillers = 0;
  for (const std::size_t size : {100, 20'000, 32'767}) {
    for (std::size_t bytes = 0; bytes < 2 * kPageBytes; bytes += size, ++fillers)
      cache.set("filler " + std::to_string(fillers), record_for(fillers, size));
  }
  cache.write_records(2000);

  for (const auto& [key, description] : before) {
    EXPECT_TRUE(cache.is_compressed(key)) << key;
    EXPECT_TRUE(describe(key) == description) << key;
  }
  EXPECT_EQ(cache.stats()["total_items"], 2000 + fillers + before.size());
}

TEST(Compression, AFullCacheHoldsSeveralTimesAsManyWithinItsLimit) {
  CompressingCache with{16};
  CompressingCache without{16, true, false};
  with.write_records(150'000);
  without.write_records(40'000);
  const Stats stats = with.stats();
  EXPECT_GT(stats["evictions"], 0);
  EXPECT_GT(stats["curr_items"], 2 * without.stats()["curr_items"]);
  EXPECT_LE(stats["used_bytes"] + stats["compress_memory_bytes"], 16 * kMiB);
  EXPECT_EQ(with.count_range(100'000, 150'000), 50'000) << "the newest stay";
}

TEST(Compression, IfItFallsBehindItWorksOnItemsThatWillStay) {
  CompressingCache cache{32};
  cache.write_records(2000);
  std::size_t fewest = SIZE_MAX;
  for (; cache.written < 200'000; ++cache.written) {
    cache.set(key_for(cache.written), record_for(cache.written, kRecordBytes));
    // Half of the steps that it would need.
    if (cache.written % 12 == 0) cache.store.maintenance_step();
    if (cache.written % 20'000 == 0) cache.clock.advance_ticks(1);
    if (cache.written > 100'000 && cache.written % 1000 == 0)
      fewest = std::min(fewest, cache.stats()["compress_items"]);
  }
  EXPECT_GT(fewest, cache.stats()["curr_items"] / 4);
  cache.finish_compression();
  EXPECT_GT(cache.stats()["compress_items"], cache.stats()["curr_items"] * 98 / 100);
}

TEST(Compression, ACacheThatMayNotEvictTakesMoreToo) {
  CompressingCache cache{16, false};
  for (; cache.set(key_for(cache.written), record_for(cache.written, kRecordBytes));)
    ++cache.written;
  const std::size_t plain_items = cache.written;
  cache.finish_compression();
  const std::size_t more = cache.write_records(100'000);
  EXPECT_GT(more, plain_items);
  EXPECT_EQ(cache.count_range(0, cache.written), plain_items + more);
}

TEST(Compression, AFullCacheThatMayNotEvictTakesRewritesOfTheSameSize) {
  CompressingCache cache{16, false};
  cache.write_records(100'000);
  cache.written = 0;
  EXPECT_EQ(cache.write_records(20'000), 20'000);
}

TEST(Compression, ALimitThatItsBuffersWouldUseUpIsRefused) {
  CompressingCache cache{1024};
  cache.write_records(5000);
  EXPECT_FALSE(cache.store.can_work_within(8 * kMiB));
  EXPECT_TRUE(cache.store.can_work_within(32 * kMiB));
}

TEST(Compression, LargeValuesAreNotForgottenWhileOthersAreRewritten) {
  CompressingCache cache{32};
  for (std::size_t number = 0; number < 100; ++number)
    cache.set(key_for(number), record_for(number, 100'000));
  const std::string value = record_for(0, 40'000);
  for (std::size_t number = 0; number < 5000; ++number)
    cache.set(key_for(100 + number % 50), value);
  cache.finish_compression();
  EXPECT_EQ(cache.stats()["compress_items"], 150);
}

TEST(Compression, ShapesThatComeInTurnsKeepTheirRatio) {
  CompressingCache cache{32};
  cache.write_records(3000);
  const double usual = cache.ratio_of_last(3000);
  for (std::uint64_t turn = 1; turn < 20; ++turn) cache.write_records(3000, turn % 2);
  EXPECT_GT(cache.ratio_of_last(cache.written), 0.85 * usual);
}

TEST(Compression, ItLearnsEachNewShapeAndDropsTheDictionariesOfOldOnes) {
  CompressingCache cache{16};
  cache.write_records(20'000);
  const double usual = cache.ratio_of_last(20'000);
  for (std::uint64_t shape = 1; shape < 8; ++shape) {
    cache.write_records(20'000, shape);
    EXPECT_GT(cache.ratio_of_last(20'000), 0.9 * usual) << "shape " << shape;
  }
  for (std::size_t number = 0; number < cache.written - 10'000; ++number)
    cache.erase(key_for(number));
  cache.finish_compression();
  EXPECT_EQ(cache.stats()["compress_dictionaries"], 1);
}

TEST(Compression, ItLearnsSeveralShapesAtOnce) {
  CompressingCache alone{32};
  CompressingCache mixed{32};
  alone.write_records(20'000);
  mixed.write_records(20'000);
  mixed.write(40'000,
              [](std::size_t number) { return record_for(number, kRecordBytes, number % 4); });
  EXPECT_GT(mixed.ratio_of_last(20'000), 0.75 * alone.ratio_of_last(20'000));
}

TEST(Compression, ItemsThatStayForEverDoNotEndLearning) {
  CompressingCache cache{12, false};
  for (std::uint64_t shape = 0; shape < 14; ++shape) {
    cache.write_records(10'000, shape);
    EXPECT_GT(cache.ratio_of_last(5000), 2.5) << "shape " << shape;
    for (std::size_t number = cache.written - 10'000; number < cache.written; ++number) {
      if (number % 100 != 0) cache.erase(key_for(number));
    }
  }
  EXPECT_LE(cache.stats()["compress_dictionaries"], 8);
  for (std::size_t number = 0; number < cache.written; number += 100) {
    ASSERT_EQ(cache.get(key_for(number)), record_for(number, kRecordBytes, number / 10'000));
  }
}

TEST(Compression, AFlushDropsEveryDictionaryAndLearningStartsAgain) {
  CompressingCache cache{16};
  cache.write_records(5000);
  cache.store.flush();
  cache.finish_compression();
  EXPECT_EQ(cache.stats()["compress_dictionaries"], 0);
  cache.write_records(5000);
  EXPECT_GT(cache.ratio_of_last(5000), 2.5);
}

TEST(Compression, RandomValuesAreLeftAloneAndDoNotHideLaterOnes) {
  CompressingCache cache{32};
  cache.write(15'000, [](std::size_t number) {
    return random_bytes(number, number % 1000 == 0 ? 100'000 : kRecordBytes);
  });
  EXPECT_EQ(cache.stats()["compress_items"], 0);
  EXPECT_EQ(cache.stats()["compress_trainings"], 0);
  cache.write_records(15'000);
  EXPECT_GT(cache.ratio_of_last(15'000), 2.5);
}

TEST(Compression, ValuesThatRepeatNothingStillShrinkIfTheirAlphabetIsSmall) {
  CompressingCache cache{16};
  cache.write(5000, [](std::size_t number) {
    return random_bytes(number, kRecordBytes, "0123456789abcdef");
  });
  EXPECT_GT(cache.ratio_of_last(5000), 1.7);
}

TEST(Compression, AWriteThatComesWhileAValueIsBeingCompressedWins) {
  for (const std::size_t size : {kRecordBytes, 4 * kPageBytes}) {
    CompressingCache cache{32};
    cache.write_records(2000);
    for (std::size_t steps = 0; steps < 30; ++steps) {
      cache.set("key", record_for(1, size));
      for (std::size_t number = 0; number < 200; ++number)
        cache.set(key_for(number), record_for(number, kRecordBytes));
      cache.clock.advance_ticks(1);
      for (std::size_t step = 0; step < steps; ++step) cache.store.maintenance_step();
      cache.set("key", record_for(2, size));
      cache.finish_maintenance();
      ASSERT_TRUE(cache.get("key") == record_for(2, size)) << size << " after " << steps;
    }
  }
}

TEST(Compression, AScanSeesEveryKeyThoughThePagesUnderItAreRepacked) {
  for (const std::size_t steps_between : {1, 5, 40}) {
    CompressingCache cache{32};
    cache.write_records(2000);
    for (; cache.written < 8000; ++cache.written)
      cache.set(key_for(cache.written), record_for(cache.written, kRecordBytes));
    std::set<std::string> seen;
    const std::size_t compressed_before = cache.stats()["compress_items"];
    for (Scan scan = Internals::scan(cache.store); !scan.done();) {
      scan.step(20, cache.store.now(), [&](ItemView item) { seen.emplace(item.key()); });
      for (std::size_t step = 0; step < steps_between; ++step) cache.store.maintenance_step();
    }
    EXPECT_EQ(seen.size(), cache.written);
    EXPECT_GT(cache.stats()["compress_items"], compressed_before + 1000);
  }
}

TEST(Compression, AFullCacheKeepsEveryItemAcrossARestart) {
  CompressingCache before{16};
  before.write_records(60'000);
  before.write_records(60'000, 1);
  ASSERT_GT(before.stats()["evictions"], 0);
  CompressingCache after{16};
  ASSERT_EQ(load(after, saved(before)).fault, std::nullopt);
  EXPECT_EQ(after.stats()["curr_items"], before.stats()["curr_items"]);
}

TEST(Compression, ASnapshotLoadsWithItOnOrOff) {
  const auto value_of = [](std::size_t number) {
    return record_for(number, number % 200 == 0 ? number * 20 : kRecordBytes);
  };
  for (const auto& [saves_with, loads_with] :
       {std::pair{true, true}, {true, false}, {false, true}}) {
    CompressingCache before{16, true, saves_with};
    before.write(5000, value_of);
    CompressingCache after{16, true, loads_with};
    ASSERT_EQ(load(after, saved(before)).fault, std::nullopt);
    after.finish_compression();
    EXPECT_EQ(after.stats()["compress_items"] > 4500, loads_with);
    for (std::size_t number = 0; number < 5000; ++number) {
      ASSERT_TRUE(after.get(key_for(number)) == value_of(number)) << number;
    }
  }
}

}  // namespace
}  // namespace cuckood::store
