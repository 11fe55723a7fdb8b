#include <gmock/gmock.h>

#include "server/metrics/page.hpp"
#include "server/metrics/series.hpp"

namespace cuckood::server {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class MetricsPageTest : public testing::Test {
 protected:
  Counters& worker(std::size_t number) { return service.counters.of_thread(number); }

  store::SystemClock clock;
  Service service{Options{.threads = 2}, clock};
  MetricsPage page{service};
};

TEST_F(MetricsPageTest, HistogramAddsUpEveryWorkersCommands) {
  worker(0).record_service(10us, 3);
  worker(1).record_service(10001ns, 1);
  worker(1).record_service(2s, 2);
  const std::string text = page.render();
  EXPECT_THAT(text, HasSubstr("_bucket{le=\"5e-06\"} 0\n"));
  EXPECT_THAT(text, HasSubstr("_bucket{le=\"1e-05\"} 3\n"));
  EXPECT_THAT(text, HasSubstr("_bucket{le=\"2.5e-05\"} 4\n"));
  EXPECT_THAT(text, HasSubstr("_bucket{le=\"1\"} 4\n"));
  EXPECT_THAT(text, HasSubstr("_bucket{le=\"+Inf\"} 6\n"));
  EXPECT_THAT(text, HasSubstr("cuckood_service_time_seconds_sum 4.00004"));
  EXPECT_THAT(text, HasSubstr("cuckood_service_time_seconds_count 6\n"));
}

TEST_F(MetricsPageTest, SetCounterFallsOnlyAtAReset) {
  const std::string sets = R"(memcached_commands_total{command="set",status="hit"} )";
  worker(0)[Count::kSets] += 5;
  EXPECT_THAT(page.render(), HasSubstr(sets + "5\n"));
  ++worker(0)[Count::kCasHits];
  EXPECT_THAT(page.render(), HasSubstr(sets + "5\n"));
  service.counters.reset();
  ++worker(0)[Count::kCasHits];
  EXPECT_THAT(page.render(), HasSubstr(sets + "0\n"));
}

TEST_F(MetricsPageTest, EverySeriesFindsItsFigure) {
  const std::string text = page.render();
  for (const Series& series : kSeries) {
    if (series.figure.starts_with("items:")) continue;  // The cache is empty.
    if (series.figure.starts_with("ssl_")) continue;    // TLS is off.
    if (series.figure == "last_reload_ok") continue;    // There is nothing to reload.
    const std::string labels = series.labels.empty() ? "" : "{" + std::string{series.labels} + "}";
    EXPECT_THAT(text, HasSubstr("\n" + std::string{series.family.name} + labels + " "));
  }
}

}  // namespace
}  // namespace cuckood::server
