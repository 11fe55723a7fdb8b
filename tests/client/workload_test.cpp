// What cuckoo-bench sends: keys, sizes, values and traces.
#include <gtest/gtest.h>

#include <map>
#include <set>
#include <sstream>

#include "client/bench/contents.hpp"
#include "client/bench/generator.hpp"
#include "client/bench/trace.hpp"

namespace cuckood::bench {
namespace {

TEST(GeneratorTest, ZipfFollowsItsLawAtAnyExponent) {
  constexpr int kKeys = 50;
  constexpr int kDraws = 200'000;
  for (const double exponent : {0.5, 0.99, 1.0, 2.0}) {
    const traffic::Zipf zipf{kKeys, exponent};
    Random random{7};
    std::vector<int> counts(kKeys);
    for (int draw = 0; draw < kDraws; ++draw) ++counts.at(zipf.draw(random));

    double total = 0;
    for (int rank = 1; rank <= kKeys; ++rank) total += std::pow(rank, -exponent);
    for (int rank = 1; rank <= kKeys; ++rank) {
      const double expected = kDraws * std::pow(rank, -exponent) / total;
      EXPECT_NEAR(counts[rank - 1], expected, 4 * std::sqrt(expected)) << exponent << ' ' << rank;
    }
  }
}

TEST(GeneratorTest, EachKeyKeepsOneSizeAndSizesAreLogUniform) {
  const Workload workload{.keys = 5000, .min_value_bytes = 20, .max_value_bytes = 500};
  Generator generator{workload, {}};
  std::map<std::uint64_t, std::uint32_t> sizes;
  for (int count = 0; count < 50'000; ++count) {
    const Operation operation = generator.next();
    ASSERT_EQ(sizes.try_emplace(operation.key, operation.value_bytes).first->second,
              operation.value_bytes);
  }

  std::multiset<std::uint32_t> sorted;
  for (const auto& [key, size] : sizes) sorted.insert(size);
  EXPECT_EQ(*sorted.begin(), 20U);
  EXPECT_NEAR(*std::next(sorted.begin(), 2500), 100, 8);
  EXPECT_LE(*sorted.rbegin(), 500U);
}

TEST(GeneratorTest, OneTimeKeysNeverRepeatAcrossThreadsOrRuns) {
  std::multiset<std::uint64_t> strangers;
  for (const std::uint64_t run : {0, 1}) {
    const Workload workload{.keys = 10, .one_time_share = 0.2, .run_number = run};
    for (const std::uint32_t thread : {0, 1}) {
      Generator generator{workload, {thread, 2}};
      for (int count = 0; count < 2500; ++count) {
        if (const auto key = generator.next().key; key >= workload.keys) strangers.insert(key);
      }
    }
  }

  EXPECT_NEAR(static_cast<double>(strangers.size()), 2000, 150);
  EXPECT_EQ(std::set(strangers.begin(), strangers.end()).size(), strangers.size());
}

TEST(GeneratorTest, SeedFixesTheStream) {
  const auto first_key = [](std::uint64_t seed) {
    const Workload workload{.seed = seed};
    return Generator{workload, {}}.next().key;
  };
  EXPECT_EQ(first_key(5), first_key(5));
  EXPECT_NE(first_key(5), first_key(6));
}

TEST(ContentsTest, KeyIsPaddedToItsSizeButNeverCut) {
  Contents contents{{}};
  EXPECT_EQ(contents.key({.key = 42, .key_bytes = 20}), "key:0000000000000042");
  EXPECT_EQ(contents.key({.key = 123'456'789'012, .key_bytes = 6}), "key:123456789012");
  EXPECT_EQ(contents.key({.key = 0, .key_bytes = 0}), "key:0");
  EXPECT_EQ(contents.key({.key = 7, .key_bytes = 250}), "key:" + std::string(245, '0') + "7");
}

TEST(ContentsTest, VerifierRefusesAnotherKeysValueAShortOneAndAnyChangedByte) {
  Contents writer{{}};
  Contents reader{{}};
  client::Bytes bytes;
  writer.append_value(bytes, {.key = 1, .value_bytes = 300});
  const std::string value{view(bytes)};

  EXPECT_TRUE(reader.version_of(1, value));
  EXPECT_FALSE(reader.version_of(2, value));
  EXPECT_FALSE(reader.version_of(1, value.substr(0, 299)));
  for (std::size_t at = 0; at < value.size(); ++at) {
    std::string torn = value;
    torn[at] ^= 1;
    EXPECT_FALSE(reader.version_of(1, torn)) << at;
  }
}

// Each operation as "verb key key_bytes value_bytes exptime;", or else the error.
std::string replay(const std::string& text, std::optional<std::uint64_t> wanted = {}) {
  std::istringstream input{text};
  std::ostringstream summary;
  try {
    for (const Operation& step : read_trace(input, wanted).requests) {
      summary << "GSARD"[static_cast<int>(step.verb)] << ' ' << step.key << ' '
              << int{step.key_bytes} << ' ' << step.value_bytes << ' ' << step.exptime << ';';
    }
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return summary.str();
}

TEST(TraceTest, ReadThatMissedRefillsWithTheKeysLastSizeAndTtl) {
  EXPECT_EQ(replay("0,a,9,50,1,set,60\n1,b,8,0,1,delete,0\n1,a,9,0,1,get,0\n"),
            "S 0 9 50 60;D 1 8 0 0;G 0 9 50 60;");
}

TEST(TraceTest, FilesAsPeopleSaveThemReadLikeCleanOnes) {
  for (const char* text : {
           "0,a,9,50,1,add,60",
           "\uFEFF0,a,9,50,1,add,60\r\n\r\n",
           "timestamp,key,key size,value size,client,operation,TTL\n0,a,9,50,1,add,60\n,,,,,,\n",
           "# a comment\n 0.5 , a , 9 , 50 , 1 , ADD , 60 \n",
           "\"0\",\"a\",\"9\",\"50\",\"1\",\"add\",\"60\"\n",
           "0;a;9;50;1;add;60;\n",
           "\r0,a,9.0,50.0,1,add,60.0\r\r",
           "0\ta\t9\t50\t1\tadd\t60\n",
           "0,a|b|c|d|e|f|g|h,9,50,1,add,60\n",
           "0,a;b;c;d;e;f,9,50,1,add,60\n",
           "0,\"a,9,50,1,add,60\n",
           "0,a,key,with,commas,9,50,1,add,60\n",
           "0,a,9,50,\"client, first\",add,60\n",
           "0,\"a, \"\"b\"\"\",9,50,1,add,60\n",
           "Operation,Key,TTL (s),value_size,KeySize,timestamp\nadd,a,60,50,9,0\n",
           "time,key,key size,value size,client,region,op,ttl,note\n0,a,9,50,1,eu,add,60,\n",
           "sep=;\nMonday;;;;;;\n\nts;key;key size;value size;client;op;ttl\n0,5;a;9;50;1;add;60\n",
           "Zeit,Name,Länge,Größe,Kunde,Befehl,Dauer\n0,a,9,50,1,add,60\n",
       }) {
    EXPECT_EQ(replay(text), "A 0 9 50 60;") << text;
  }
}

TEST(TraceTest, MistakeIsReportedWithItsLine) {
  const std::string good = "0,a,9,50,1,get,0\r\r\n";
  EXPECT_EQ(replay(good + "0,a,9,50,1,fetch,0\n"), "line 3: unknown operation \"fetch\"");
  EXPECT_EQ(replay(good + "0,a,251,5,1,get,0\n"),
            "line 3: the key size \"251\" is not a whole number from 0 to 250");
  EXPECT_TRUE(replay(good + "0,a,9\n").starts_with("line 3: \"0,a,9\" has 3 of the 7 columns"));
  EXPECT_EQ(replay(good + std::string(5000, 'x')), "line 3: longer than 4096 bytes");
  EXPECT_TRUE(replay("0,a,9\n" + good).starts_with("line 1: \"0,a,9\" has 3 of the 7 columns"));
  EXPECT_EQ(replay("key,time,key size,value size,client,verb,ttl\n"),
            "line 1: the header has no column called \"operation\"");
  EXPECT_EQ(replay("time,key,key size,value size,op,ttl (ms)\n"),
            "line 1: the column \"ttl (ms)\" must be in bytes or seconds");
  EXPECT_TRUE(
      replay("0,user:1,6,1,200,1,get,0\n").ends_with("has a size with a thousands separator"));
  EXPECT_EQ(replay("\n"), "it holds no requests");
}

TEST(TraceTest, ReadingStopsAtTheRequestsWanted) {
  EXPECT_EQ(replay("0,a,9,50,1,get,0\nnonsense\n", 1), "G 0 9 50 0;");
}

}  // namespace
}  // namespace cuckood::bench
