#pragma once

#include <chrono>
#include <memory>

#include "server/net/traveller.hpp"

namespace cuckood::server {

// Threads with an Asio event loop each. A connection stays on the worker that adopted it.
class Workers {
 public:
  // A worker calls `see_off` with each connection that leaves it.
  using SeeOff = std::function<void(Traveller)>;
  Workers(Service& service, const SeeOff& see_off);
  // Connections answer what has arrived and close, or are closed after a grace period.
  ~Workers();

  // These two are thread-safe.
  void adopt(Traveller traveller);
  // Returns once no turn that began earlier is still going on. Every connection then gets another.
  void interrupt();
  // Even those that have not asked for it. Calls that come within 50 ms count as one.
  void check_all_connections();

  // For one other thread. A worker that is not stuck soon answers a ping.
  using Ping = std::vector<std::uint64_t>;
  [[nodiscard]] Ping ping() const;
  [[nodiscard]] bool have_all_answered(const Ping& ping) const;

 private:
  class Worker;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::atomic<std::size_t> adopted_ = 0;
  std::chrono::steady_clock::time_point next_check_at_;
};

}  // namespace cuckood::server
