#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <vector>

#include "client/bench/driver.hpp"
#include "client/library/socket.hpp"

namespace cuckood::bench {

// One thread's event loop: it joins a Driver to sockets and to the clock.
class Worker {
 public:
  // For the progress line, which another thread draws.
  struct Progress {
    std::atomic<std::uint64_t> operations{0};
    std::atomic<std::uint64_t> failures{0};
    std::atomic<std::int64_t> recent_p99_nanos{0};
  };

  // Opens the connections and checks that each is answered, or throws client::Failure.
  // The arguments must outlive it.
  Worker(const Target& target, const Workload& workload, const Pace& pace, Versions& versions,
         Share share);

  // Runs to the end, or winds down once `stop` is set. Call it once.
  Measurement run(client::Clock::time_point start, const std::atomic<bool>& stop);

  [[nodiscard]] const Progress& progress() const { return progress_; }

 private:
  struct Link {
    client::Socket socket;
    bool awaits_room = false;
  };
  // Made on another thread, since a node that hangs must not hold up the load on the rest.
  struct NewLinks {
    std::vector<Link> links;
    std::string refusal;  // If there are fewer than were wanted.
  };
  struct Repair {
    std::vector<std::size_t> lanes;  // Those that are down.
    std::future<NewLinks> attempt;
    Nanos next_attempt_at{0};
  };

  [[nodiscard]] Nanos now() const { return client::Clock::now() - start_; }
  [[nodiscard]] Link connect(std::size_t node) const;
  void reconnect();
  void watch(std::size_t index, int change);
  bool serve_ready_links();
  void exchange(std::size_t index, bool readable);
  void drop(std::size_t index, const client::Failure& failure);
  void check_timeouts(Nanos time);
  void publish_progress();
  void sleep_until(Nanos time);

  const Target& target_;
  const Protocol protocol_;
  const Pace& pace_;
  Driver driver_;
  client::Descriptor epoll_;
  std::vector<std::optional<Link>> links_;
  std::vector<Repair> repairs_;  // By node.
  std::size_t lanes_down_ = 0;
  client::Clock::time_point start_;
  Progress progress_;
};

}  // namespace cuckood::bench
