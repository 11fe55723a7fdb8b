#include "client/bench/worker.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/prctl.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "client/library/login.hpp"
#include "client/library/text.hpp"

namespace cuckood::bench {
namespace {

using client::Clock;
using client::Failure;
using namespace std::chrono_literals;

// Waking a sleeping thread takes tens of microseconds, which would be counted as the server's
// latency and charged to its CPU time. So the loop spins this close to a send or after one.
constexpr Nanos kSpinTime = 200us;
constexpr Nanos kUpkeepInterval = 50ms;
constexpr Nanos kRepairInterval = 5ms;
constexpr int kMaxEventsAtOnce = 64;

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), call};
  return result;
}

}  // namespace

Worker::Worker(const Target& target, const Workload& workload, const Pace& pace, Versions& versions,
               Share share)
    : target_{target},
      protocol_{workload.protocol},
      pace_{pace},
      driver_{workload, pace, versions, share, target.nodes.size()},
      epoll_{checked(::epoll_create1(EPOLL_CLOEXEC), "epoll_create1")},
      repairs_(target.nodes.size()) {
  for (std::size_t index = 0; index < driver_.lanes().size(); ++index) {
    links_.emplace_back(connect(driver_.node_of_lane(index)));
    watch(index, EPOLL_CTL_ADD);
  }
}

// A port may accept connections long before the server behind it answers.
Worker::Link Worker::connect(std::size_t node) const try {
  const auto deadline = Clock::now() + pace_.timeout;
  client::Socket socket{target_.nodes[node].address, target_.tls.get(), deadline};
  client::Bytes output;
  client::Bytes input;
  if (!target_.security.user.empty()) {
    write_login(output, protocol_, target_.security);
    client::expect_logged_in(socket.await_reply(output, input, parser_for(protocol_), deadline));
  }
  write_greeting(output, protocol_);
  const client::Reply reply = socket.await_reply(output, input, parser_for(protocol_), deadline);
  client::expect_admitted(reply);
  if (!answers_greeting(reply, protocol_)) throw client::unexpected_reply(reply.line);
  return {std::move(socket)};
} catch (const Failure& failure) {
  if (target_.nodes.size() == 1) throw;
  throw Failure{failure.status, client::escape(target_.nodes[node].text) + ": " + failure.what()};
}

void Worker::reconnect() {
  const auto connect_several = [this](std::size_t node, std::size_t count) {
    NewLinks made;
    try {
      while (made.links.size() < count) made.links.push_back(connect(node));
    } catch (const Failure& failure) {
      made.refusal = failure.what();
    }
    return made;
  };
  for (std::size_t node = 0; node < repairs_.size(); ++node) {
    auto& [lanes, attempt, next_attempt_at] = repairs_[node];
    if (!attempt.valid()) {
      if (!lanes.empty() && now() >= next_attempt_at)
        attempt = std::async(std::launch::async, connect_several, node, lanes.size());
    } else if (attempt.wait_for(0s) == std::future_status::ready) {
      NewLinks made = attempt.get();
      for (Link& link : made.links) {
        links_[lanes.back()] = std::move(link);
        watch(lanes.back(), EPOLL_CTL_ADD);
        driver_.restore(lanes.back(), now());
        lanes.pop_back();
        --lanes_down_;
      }
      if (made.refusal.empty()) continue;
      next_attempt_at = now() + kUpkeepInterval;
      driver_.note_refusal(made.refusal, now());
    }
  }
}

Measurement Worker::run(Clock::time_point start, const std::atomic<bool>& stop) {
  ::prctl(PR_SET_TIMERSLACK, 1);  // Or every sleep may last 50 microseconds longer.
  start_ = start;
  Nanos busy{0};
  Nanos last_active{0};
  Nanos next_upkeep{0};
  Nanos time = now();
  while (!driver_.finished()) {
    if (time >= next_upkeep) {
      if (stop) driver_.stop(time);
      check_timeouts(time);
      reconnect();
      publish_progress();
      next_upkeep = time + (lanes_down_ != 0 ? kRepairInterval : kUpkeepInterval);
    }
    const std::vector<std::size_t>& to_send = driver_.issue(time);
    for (const std::size_t index : to_send) exchange(index, false);
    const bool active = serve_ready_links() || !to_send.empty();

    const Nanos began = std::exchange(time, now());
    if (active) {
      busy += time - began;
      last_active = time;
    } else if (time - last_active > kSpinTime && !driver_.finished()) {
      const auto due = driver_.next_due();
      sleep_until(due ? std::min(*due - kSpinTime, next_upkeep) : next_upkeep);
      time = now();
    }
  }
  Measurement result = driver_.conclude(time);
  result.busy_share = client::to_seconds(busy) / client::to_seconds(time);
  return result;
}

void Worker::watch(std::size_t index, int change) {
  const Link& link = *links_[index];
  epoll_event event{.events = std::uint32_t{EPOLLIN} | (link.awaits_room ? EPOLLOUT : 0U),
                    .data = {.u64 = index}};
  checked(::epoll_ctl(epoll_.get(), change, link.socket.descriptor(), &event), "epoll_ctl");
}

bool Worker::serve_ready_links() {
  std::array<epoll_event, kMaxEventsAtOnce> events;
  const int count = ::epoll_wait(epoll_.get(), events.data(), kMaxEventsAtOnce, 0);
  for (int event = 0; event < count && !driver_.finished(); ++event) {
    exchange(events[event].data.u64, events[event].events != EPOLLOUT);
  }
  return count > 0;
}

void Worker::exchange(std::size_t index, bool readable) {
  if (!links_[index]) return;
  Link& link = *links_[index];
  Driver::Lane& lane = driver_.lanes()[index];
  try {
    if (readable) {
      link.socket.receive_some(lane.input);
      driver_.receive(index, now());
    }
    link.socket.send_some(lane.output);
  } catch (const Failure& failure) {
    return drop(index, failure);
  }
  if (link.awaits_room != link.socket.has_unsent(lane.output)) {
    link.awaits_room = !link.awaits_room;
    watch(index, EPOLL_CTL_MOD);
  }
}

void Worker::drop(std::size_t index, const Failure& failure) {
  driver_.fail(index, failure, now());
  links_[index].reset();
  repairs_[driver_.node_of_lane(index)].lanes.push_back(index);
  ++lanes_down_;
}

void Worker::check_timeouts(Nanos time) {
  for (std::size_t index = 0; index < links_.size(); ++index) {
    if (!driver_.overdue(index, time)) continue;
    // The reply may be waiting unread, if it was this process that stood still.
    exchange(index, true);
    if (!driver_.overdue(index, time)) continue;
    drop(index,
         {client::Status::kTimeout, "no reply within " + client::format_time(pace_.timeout)});
  }
}

void Worker::publish_progress() {
  const Measurement& so_far = driver_.so_far();
  progress_.operations = so_far.counts.operations() + so_far.warmup_counts.operations();
  progress_.failures = so_far.failures.total();
  // The last interval is still filling.
  if (const auto& intervals = so_far.timeline.intervals(); intervals.size() > 1) {
    progress_.recent_p99_nanos = intervals[intervals.size() - 2].latency.percentile(99).count();
  }
}

// Returns early if a socket is ready. epoll_wait itself counts only milliseconds.
void Worker::sleep_until(Nanos time) {
  const Nanos wait = time - now();
  if (wait <= Nanos{0}) return;
  pollfd watched{epoll_.get(), POLLIN, 0};
  const timespec limit{wait / 1s, (wait % 1s).count()};
  ::ppoll(&watched, 1, &limit, nullptr);
}

}  // namespace cuckood::bench
