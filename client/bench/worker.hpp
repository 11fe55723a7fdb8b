#pragma once

#include <atomic>
#include <cstdint>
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
  Worker(const Target& target, const Workload& workload, const Pace& pace, Share share);

  // Runs to the end, or winds down once `stop` is set. Call it once.
  Measurement run(client::Clock::time_point start, const std::atomic<bool>& stop);

  [[nodiscard]] const Progress& progress() const { return progress_; }

 private:
  struct Link {
    client::Socket socket;
    bool awaits_room = false;
  };

  [[nodiscard]] Nanos now() const { return client::Clock::now() - start_; }
  [[nodiscard]] Link connect() const;
  void watch(std::size_t index, int change);
  bool serve_ready_links();
  void exchange(std::size_t index, bool readable);
  void replace(std::size_t index, const client::Failure& failure);
  void check_timeouts(Nanos time);
  void publish_progress();
  void sleep_until(Nanos time);

  const Target& target_;
  const Protocol protocol_;
  const Pace& pace_;
  Driver driver_;
  client::Descriptor epoll_;
  std::vector<Link> links_;
  client::Clock::time_point start_;
  Progress progress_;
};

}  // namespace cuckood::bench
