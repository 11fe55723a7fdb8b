#include <gmock/gmock.h>

#include <set>

#include "server/report/metrics_page.hpp"
#include "server/report/stats.hpp"

namespace cuckood::server {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class MetricsPageTest : public testing::Test {
 protected:
  ThreadCounts& worker(std::size_t number) { return service.counts.of_thread(number); }

  store::SystemClock clock;
  Service service{Options{GivenOptions{.values = {{"-t", {"2"}}}}}, clock};
  MetricsPage page{service};
};

TEST_F(MetricsPageTest, HistogramAddsUpEveryWorkersCommands) {
  worker(0).service_times.record(10us, 3);
  worker(1).service_times.record(10001ns, 1);
  worker(1).service_times.record(2s, 2);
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
  worker(0)["cmd_set"] += 5;
  EXPECT_THAT(page.render(), HasSubstr(sets + "5\n"));
  ++worker(0)["cas_hits"];
  EXPECT_THAT(page.render(), HasSubstr(sets + "5\n"));
  service.counts.reset();
  ++worker(0)["cas_hits"];
  EXPECT_THAT(page.render(), HasSubstr(sets + "0\n"));
}

TEST_F(MetricsPageTest, NoStatisticOrSeriesIsDefinedTwice) {
  const store::Now now = service.store.now();
  for (const std::string_view group : {"", "settings"}) {
    std::set<std::string> names;
    const StatList stats = *stats_of_group(group, service, service.access.rights_of(""), now);
    for (const Stat& stat : stats) EXPECT_TRUE(names.insert(stat.name).second) << stat.name;
    EXPECT_GT(names.size(), 20);
  }
  std::set<std::pair<std::string_view, std::string_view>> series;
  for (const Stat& stat : stats_with_metrics(service, now)) {
    EXPECT_TRUE(series.emplace(stat.metric.name, stat.metric.labels).second) << stat.metric.name;
  }
  EXPECT_GT(series.size(), 20);
}

}  // namespace
}  // namespace cuckood::server
