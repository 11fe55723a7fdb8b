#include "client/bench/run.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <ctime>
#include <deque>
#include <fstream>
#include <future>

#include "client/bench/worker.hpp"
#include "client/terminal/interrupt.hpp"
#include "client/terminal/progress_line.hpp"

namespace cuckood::bench {
namespace {

using client::Clock;
using client::interrupted;
using namespace std::chrono_literals;

constexpr auto kProgressInterval = 500ms;

void allow_descriptors(rlim_t connections) {
  constexpr rlim_t kSpare = 300;  // An epoll descriptor for each thread, and the reports.
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, connections + kSpare));
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

// User and kernel time of all its threads.
std::optional<Nanos> cpu_time_of(const Target& target) {
  clockid_t clock{};
  timespec time{};
  if (!target.process_id || ::clock_getcpuclockid(*target.process_id, &clock) != 0 ||
      ::clock_gettime(clock, &time) != 0) {
    return std::nullopt;
  }
  return std::chrono::seconds{time.tv_sec} + Nanos{time.tv_nsec};
}

// Since the machine started, over the cores that this process may use.
double idle_seconds() {
  cpu_set_t usable;
  ::sched_getaffinity(0, sizeof usable, &usable);
  double ticks = 0;
  std::ifstream file{"/proc/stat"};
  for (std::string line; std::getline(file, line);) {
    unsigned core = 0;
    double idle = 0;
    if (line.starts_with("cpu") && !line.starts_with("cpu ") &&
        std::sscanf(line.c_str(), "cpu%u %*f %*f %*f %lf", &core, &idle) == 2 &&
        CPU_ISSET(core, &usable)) {
      ticks += idle;
    }
  }
  return ticks / static_cast<double>(::sysconf(_SC_CLK_TCK));
}

class LoadProgress {
 public:
  LoadProgress(std::string label, Clock::time_point start)
      : label_{std::move(label)}, start_{start}, drawn_at_{start} {}

  void draw(const std::deque<Worker>& workers) {
    std::uint64_t operations = 0;
    std::uint64_t failures = 0;
    Nanos p99{0};
    for (const Worker& worker : workers) {
      operations += worker.progress().operations;
      failures += worker.progress().failures;
      p99 = std::max(p99, Nanos{worker.progress().recent_p99_nanos});
    }
    const auto now = Clock::now();
    const double rate = static_cast<double>(operations - std::exchange(operations_, operations)) /
                        client::to_seconds(now - std::exchange(drawn_at_, now));
    line_.draw(fmt::format("{}  {:.0f} s  {} ops/s  {}  {} failed", label_,
                           client::to_seconds(now - start_), client::format_short(rate),
                           p99 > Nanos{0} ? "p99 " + client::format_time(p99) : "warming up",
                           failures));
  }

 private:
  client::ProgressLine line_;
  std::string label_;
  Clock::time_point start_;
  Clock::time_point drawn_at_;
  std::uint64_t operations_ = 0;
};

}  // namespace

Measurement run_load(const Target& target, const Workload& workload, const Pace& pace,
                     std::string_view activity) {
  allow_descriptors(pace.connections * target.nodes.size());
  Versions versions{workload};
  std::deque<Worker> workers;
  try {
    for (std::uint32_t index = 0; index < pace.threads; ++index) {
      workers.emplace_back(target, workload, pace, versions, Share{index, pace.threads});
    }
  } catch (const client::Failure& failure) {
    throw std::runtime_error{target.name + ": " + failure.what()};
  }
  const std::optional<Nanos> cpu_before = cpu_time_of(target);
  if (target.process_id && !cpu_before) {
    throw std::runtime_error{fmt::format("there is no process {}", *target.process_id)};
  }

  const double idle_before = idle_seconds();
  const auto start = Clock::now();
  std::vector<std::future<Measurement>> parts;
  parts.reserve(workers.size());
  for (Worker& worker : workers) {
    parts.push_back(
        std::async(std::launch::async, &Worker::run, &worker, start, std::cref(interrupted)));
  }
  LoadProgress progress{fmt::format("{}: {}", target.name, activity), start};
  Measurement result;
  for (auto& part : parts) {
    while (part.wait_for(kProgressInterval) != std::future_status::ready) progress.draw(workers);
    result.merge_concurrent(part.get());
  }
  if (const auto cpu_after = cpu_time_of(target)) result.server_cpu = *cpu_after - *cpu_before;
  result.idle_cores = (idle_seconds() - idle_before) / client::to_seconds(Clock::now() - start);
  if (interrupted) result.cut_short = "interrupted";
  return result;
}

}  // namespace cuckood::bench
