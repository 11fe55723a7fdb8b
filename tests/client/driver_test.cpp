// The accounting of cuckoo-bench, with no socket and with a clock that the test moves.
#include "client/bench/driver.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <functional>

#include "client/bench/rate_search.hpp"
#include "client/bench/summary.hpp"

namespace cuckood::bench {
namespace {

using client::Failure;
using client::Status;
using namespace std::chrono_literals;

double millis(Nanos time) { return client::to_seconds(time) * 1000; }

class DriverTest : public testing::Test {
 protected:
  // Runs against a server at which every read misses, answered at once unless it is `frozen`.
  Measurement simulate(const std::function<bool(Nanos)>& frozen) {
    Driver driver{workload, pace, versions.emplace(workload), {}};
    Nanos now{0};
    for (; !driver.finished(); now += 100us) {
      driver.issue(now);
      for (std::size_t index = 0; index < driver.lanes().size() && !frozen(now); ++index) {
        Driver::Lane& lane = driver.lanes()[index];
        const auto requests = std::ranges::count(view(lane.output), '\n');
        lane.output.clear();
        for (auto left = requests; left > 0; --left) append(lane.input, "END\r\n");
        if (requests > 0) driver.receive(index, now);
      }
    }
    return driver.conclude(now);
  }

  // A closed loop of `requests` on one connection, for keys 0, 1, 2..., already sent.
  Driver started(std::uint64_t requests, std::size_t nodes = 1) {
    pace = {
        .closed_loop = true, .pipeline = 100, .connections = 1, .warmup = 0s, .requests = requests};
    workload.distribution = Distribution::kSequential;
    workload.key_prefix = "k";
    workload.key_bytes = 2;
    Driver driver{workload, pace, versions.emplace(workload), {}, nodes};
    driver.issue(0s);
    return driver;
  }

  static std::string take_output(Driver& driver) {
    std::string output{view(driver.lanes()[0].output)};
    driver.lanes()[0].output.clear();
    return output;
  }

  static void answer(Driver& driver, std::string_view bytes, Nanos now = 1ms) {
    append(driver.lanes()[0].input, bytes);
    driver.receive(0, now);
  }

  static bool half_a_second(Nanos now) { return now >= 2s && now < 2500ms; }

  std::optional<Versions> versions;
  Workload workload{.write_share = 0};
  Pace pace{.rate = 10'000, .connections = 4, .warmup = 0s, .duration = 5s};
};

// A tenth of the requests fall due in the freeze and wait from 0 to 500 ms; p99 is nine tenths up.
TEST_F(DriverTest, FreezeOfHalfASecondInFiveGivesAP99Of450Milliseconds) {
  const Measurement result = simulate(half_a_second);

  EXPECT_NEAR(millis(result.p99()), 450, 12);
  EXPECT_NEAR(millis(result.timeline.total().max()), 500, 2);
  EXPECT_NEAR(static_cast<double>(result.requests), 50'000, 1000);
  EXPECT_TRUE(result.clean());
}

TEST_F(DriverTest, RequestsThatCannotBeSentDuringAFreezeStillCountFromWhenTheyWereDue) {
  pace.pipeline = 8;
  pace.poisson = false;

  const Measurement result = simulate(half_a_second);

  EXPECT_NEAR(millis(result.p99()), 452, 6);
  EXPECT_EQ(result.requests, 50'000U);
  EXPECT_FALSE(result.generator_was_bottleneck());
}

TEST_F(DriverTest, ClosedLoopSeesAFreezeOnlyInItsMaximum) {
  pace.closed_loop = true;
  pace.pipeline = 1;

  const Measurement result = simulate(half_a_second);

  EXPECT_LT(result.p99(), 1ms);
  EXPECT_GE(result.timeline.total().max(), 500ms);
}

TEST_F(DriverTest, RequestsNeverSentWithinTheTimeoutAreCountedAndKeptInTheTail) {
  pace.pipeline = 1;
  pace.poisson = false;
  pace.timeout = 100ms;

  const Measurement result = simulate(half_a_second);

  EXPECT_NEAR(static_cast<double>(result.failures.timeouts), 4000, 10);
  EXPECT_EQ(result.requests + result.failures.timeouts, 50'000U);
  EXPECT_GE(result.p99(), 100ms);
}

TEST_F(DriverTest, WarmUpIsSentButNotMeasured) {
  pace.warmup = 3s;
  pace.duration = 1s;
  pace.poisson = false;

  const Measurement result = simulate(half_a_second);

  EXPECT_EQ(result.warmup_counts.misses, 30'000U);
  EXPECT_EQ(result.counts.misses, 10'000U);
  EXPECT_LT(result.timeline.total().max(), 1ms);
}

TEST_F(DriverTest, GeneratorThatRunsLateBlamesItself) {
  Driver driver{workload, pace, versions.emplace(workload), {}};

  driver.issue(100ms);
  while (!driver.lanes()[0].pending.empty()) answer(driver, "END\r\n", 101ms);

  std::vector<ServerResult> results{{.runs = {{pace.rate, driver.conclude(101ms)}}}};
  Measurement& measured = (results[0].summary = results[0].runs[0]).measurement;
  EXPECT_TRUE(measured.generator_was_bottleneck());
  measured.busy_share = 1;
  measured.idle_cores = 0.1;
  EXPECT_THAT(text_report({}, results),
              testing::ContainsRegex("\nINCONCLUSIVE: [^\n]*No core was free[^\n]*\n$"));
  measured.idle_cores = 3;
  EXPECT_THAT(conclusion({}, results), testing::HasSubstr("raise --threads"));
}

TEST_F(DriverTest, MultiGetRefillsTheKeysThatTheReplyPassedOver) {
  workload.keys_per_read = 4;
  workload.look_aside = true;
  workload.min_value_bytes = workload.max_value_bytes = 0;
  Driver driver = started(1);
  EXPECT_EQ(take_output(driver), "get k0 k1 k2 k3\r\n");

  for (const char byte : std::string{"VALUE k1 0 0\r\n\r\nVALUE k2 0 0\r\n\r\nEND\r\n"})
    answer(driver, {&byte, 1});
  EXPECT_EQ(take_output(driver), "set k0 0 0 0\r\n\r\nset k3 0 0 0\r\n\r\n");
  EXPECT_FALSE(driver.finished());
  answer(driver, "STORED\r\nSTORED\r\n");

  EXPECT_TRUE(driver.finished());
  const Measurement result = driver.conclude(1ms);
  EXPECT_EQ(result.requests, 1U);
  EXPECT_EQ(result.counts.hits, 2U);
  EXPECT_EQ(result.counts.misses, 2U);
  EXPECT_EQ(result.counts.writes, 2U);
}

TEST_F(DriverTest, ErrorAnswersAWholeMultiGetAndIsCountedWithItsTextEscaped) {
  workload.keys_per_read = 3;
  Driver driver = started(2);

  answer(driver, "SERVER_ERROR \x1b[2J\r\nEND\r\n");

  const Measurement result = driver.conclude(1ms);
  EXPECT_EQ(result.failures.errors, 1U);
  EXPECT_EQ(result.failures.first, R"(the server answered "SERVER_ERROR \x1b[2J")");
  EXPECT_EQ(result.counts.misses, 3U);
  EXPECT_EQ(result.requests, 1U);
}

TEST_F(DriverTest, ReplyThatFitsNoRequestIsRefused) {
  for (const char* reply :
       {"STORED\r\n", "VALUE other 0 1\r\nx\r\n", "END\r\nEND\r\n", "hello\r\n"}) {
    Driver driver = started(1);
    EXPECT_THROW(answer(driver, reply), Failure) << reply;
  }
}

TEST_F(DriverTest, SilentConnectionTimesOutAndASecondSilenceEndsTheRun) {
  Driver driver = started(1000);
  const Failure timeout{Status::kTimeout, "silence"};
  EXPECT_FALSE(driver.overdue(0, 5s));
  EXPECT_TRUE(driver.overdue(0, 6s));

  driver.fail(0, timeout, 6s);
  driver.restore(0, 6s);
  driver.issue(6s);
  EXPECT_FALSE(driver.finished());
  driver.fail(0, timeout, 12s);

  EXPECT_TRUE(driver.finished());
  const Measurement result = driver.conclude(12s);
  EXPECT_EQ(result.failures.timeouts, 200U);
  EXPECT_EQ(result.cut_short, "silence");
  EXPECT_EQ(result.p99(), 6s);
}

TEST_F(DriverTest, RequestsDueInAnOutageFailAndStayOutOfTheLatency) {
  pace = {.rate = 1000, .poisson = false, .connections = 1, .warmup = 0s, .duration = 3s};
  Driver driver{workload, pace, versions.emplace(workload), {}};
  for (Nanos now{0}; !driver.finished(); now += 1ms) {
    if (now == 1s) driver.fail(0, {Status::kDisconnected, "gone"}, now);
    if (now == 2s) driver.restore(0, now);
    driver.issue(now);
    if (!take_output(driver).empty()) answer(driver, "END\r\n", now + 500us);
  }

  const Measurement result = driver.conclude(3s);
  EXPECT_EQ(result.failures.lost, 1000U);
  EXPECT_EQ(result.timeline.total().count(), 2000U);
  EXPECT_EQ(result.timeline.intervals()[15].failed, 100U);
  ASSERT_EQ(result.outages.size(), 1U);
  EXPECT_EQ(result.outages[0].end - result.outages[0].start, 1s);
}

TEST_F(DriverTest, MultiGetOnAClusterEndsWithItsSlowestNode) {
  workload.keys_per_read = 10;
  Driver driver = started(1, 2);
  answer(driver, "END\r\n", 1ms);
  EXPECT_FALSE(driver.finished());
  append(driver.lanes()[1].input, "END\r\n");
  driver.receive(1, 9ms);

  const Measurement result = driver.conclude(9ms);
  EXPECT_EQ(result.requests, 1U);
  EXPECT_EQ(result.counts.misses, 10U);
  EXPECT_EQ(result.p99(), 9ms);
}

TEST(VersionsTest, OnlyAWriteThatEndedBeforeAnAcknowledgedOneBeganIsStale) {
  Versions versions{{.verify = true}};
  const std::uint64_t first = versions.begin_write(7);
  const std::uint64_t overlapping = versions.begin_write(7);
  versions.end_write(7, overlapping, true);
  versions.end_write(7, first, true);
  const std::uint64_t refused = versions.begin_write(7);
  versions.end_write(7, refused, false);
  const std::uint64_t last = versions.begin_write(7);
  EXPECT_LE(versions.oldest_allowed(7), first);

  versions.end_write(7, last, true);
  EXPECT_GT(versions.oldest_allowed(7), overlapping);
  EXPECT_LE(versions.oldest_allowed(7), last);
}

TEST(HistogramTest, PercentilesAreNeverLowAndUnderOnePercentHigh) {
  Histogram histogram;
  std::vector<Nanos> times;
  Random random{1};
  for (int count = 0; count < 10'000; ++count) {
    times.emplace_back(random.bits() >> (20 + random.below(44)));
    histogram.record(times.back());
  }
  std::ranges::sort(times);

  for (std::size_t permille = 1; permille <= 1000; ++permille) {
    const Nanos exact = times[permille * 10 - 1];
    const Nanos found = histogram.percentile(static_cast<double>(permille) / 10);
    EXPECT_GE(found, exact);
    EXPECT_LE(found, exact + exact / 100);
  }
}

TEST(HistogramTest, TimelineOfADayStaysSmallAndLosesNothing) {
  Timeline day;
  for (Nanos time{0}; time < 24h; time += 10s) day.record(time, time + 1ms);
  Timeline moment;
  moment.record(0s, 1s);

  moment.merge(day);

  EXPECT_LE(moment.intervals().size(), Timeline::kMaxIntervals);
  EXPECT_EQ(moment.total().count(), 8641U);
  EXPECT_EQ(moment.intervals().front().latency.max(), 1s);
}

double highest_pass(double first_rate, const std::function<bool(double)>& passes) {
  RateSearch search{first_rate, 1e7};
  double highest = 0;
  while (const auto rate = search.next()) {
    const bool passed = passes(*rate);
    if (passed) highest = std::max(highest, *rate);
    search.report(passed);
  }
  return highest;
}

TEST(RateSearchTest, FindsTheLimitFromAboveOrBelowDespiteOneStall) {
  for (const double first_rate : {1e3, 1e6}) {
    int runs = 0;
    const double found =
        highest_pass(first_rate, [&](double rate) { return ++runs != 3 && rate <= 123'456; });
    EXPECT_NEAR(found, 120'500, 3000);
  }
}

TEST(RateSearchTest, EndsWhenEveryRateFailsOrEveryRatePasses) {
  EXPECT_EQ(highest_pass(1000, [](double) { return false; }), 0);
  EXPECT_EQ(highest_pass(1000, [](double) { return true; }), 1e7);
}

}  // namespace
}  // namespace cuckood::bench
