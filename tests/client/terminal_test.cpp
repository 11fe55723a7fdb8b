// What people type, and what they are shown.
#include <gmock/gmock.h>

#include "client/cli/dashboard.hpp"
#include "client/terminal/table.hpp"
#include "client/terminal/units.hpp"

namespace cuckood::client {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using namespace std::chrono_literals;

TEST(UnitsTest, QuantitiesAreReadAsPeopleTypeThem) {
  for (const char* text : {"2500", " 2,500 ", "2_500", "2.5k", "2.5 K", "2.5e3"}) {
    EXPECT_EQ(parse_count(text, 1, 10'000), 2500U) << text;
  }
  EXPECT_EQ(parse_bytes("4kB", 0, 10'000), 4000U);
  EXPECT_EQ(parse_bytes("4 KiB", 0, 10'000), 4096U);
  EXPECT_EQ(parse_time("1.5MS", 0s, 1h), 1500us);
  EXPECT_EQ(parse_time("90", 0s, 1h), 90s);
  EXPECT_EQ(parse_ttl("2h"), 7200s);
  EXPECT_DOUBLE_EQ(parse_share("10%"), parse_share("0.1"));
}

TEST(UnitsTest, DoubtfulQuantitiesAreRefused) {
  for (const char* text :
       {"", "ten", "-1", "1.5", "1,5", "0,500", "0", "11k", "nan", "1e400", "5x"}) {
    EXPECT_THROW(parse_count(text, 1, 10'000), std::invalid_argument) << text;
  }
  EXPECT_THROW(parse_share("10"), std::invalid_argument);
  EXPECT_THROW(parse_ttl("500ms"), std::invalid_argument);
}

TEST(UnitsTest, FiguresAreShownToThreeDigits) {
  EXPECT_EQ(format_time(1'234'567ns), "1.23 ms");
  EXPECT_EQ(format_time(999'900ns), "1 ms");
  EXPECT_EQ(format_bytes(1536), "1.5 KiB");
  EXPECT_EQ(format_count(1'234'567), "1,234,567");
}

TEST(TableTest, ColumnsAlignByCharacterNotByByte) {
  EXPECT_EQ(format_table({{"a", "5 µs"}, {"bcd", "10 ms"}}), "a     5 µs\nbcd  10 ms\n");
}

TEST(DashboardTest, RatesAndHitRatioAreOfTheLastInterval) {
  cli::Dashboard dashboard{"here"};
  dashboard.next_screen({{"cmd_get", "1000"}, {"get_hits", "0"}, {"get_misses", "1000"}}, 10s);

  const std::string screen = dashboard.next_screen({{"cmd_get", "5000"},
                                                    {"get_hits", "3000"},
                                                    {"get_misses", "2000"},
                                                    {"evictions", "7"},
                                                    {"eviction_rule", "popularity"},
                                                    {"eviction_share", "0.10"},
                                                    {"evicted_time", "12"},
                                                    {"cuckoo_load_factor", "0.5"},
                                                    {"cuckoo_resizes_active", "2"}},
                                                   12s);

  EXPECT_THAT(screen, ContainsRegex("gets +2,000/s"));
  EXPECT_THAT(screen, ContainsRegex("hit ratio +75.0%"));
  EXPECT_THAT(screen,
              ContainsRegex("eviction +share 0.10  popularity rule, last evicted after 12 s idle"));
  EXPECT_THAT(screen, ContainsRegex("table load +50.0% .* 2 resizing"));
}

TEST(DashboardTest, RestartAndNonsenseShowAsUnknown) {
  cli::Dashboard dashboard{"here"};
  dashboard.next_screen({{"cmd_get", "1000"}, {"cmd_set", "1"}}, 1s);

  const std::string screen =
      dashboard.next_screen({{"cmd_get", "3"}, {"cmd_set", "inf"}, {"version", "\x1b[2J"}}, 2s);

  EXPECT_THAT(screen, ContainsRegex("gets +- "));
  EXPECT_THAT(screen, ContainsRegex("sets +- "));
  EXPECT_THAT(screen, HasSubstr("\\x1b[2J"));
  EXPECT_THAT(screen, Not(HasSubstr("\x1b")));
}

}  // namespace
}  // namespace cuckood::client
