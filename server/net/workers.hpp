#pragma once

#include <chrono>
#include <memory>

#include "server/service/service.hpp"

namespace cuckood::server {

// Threads with an Asio event loop each. A connection stays on the worker that adopted it.
class Workers {
 public:
  explicit Workers(Service& service);
  // Connections answer what has arrived and close, or are closed after a grace period.
  ~Workers();

  void adopt(std::unique_ptr<Client> client);
  // Even those that have not asked for it. Calls that come within 50 ms count as one.
  void check_all_connections();

  // For one other thread. A worker that is not stuck soon answers a ping.
  using Ping = std::vector<std::uint64_t>;
  [[nodiscard]] Ping ping() const;
  [[nodiscard]] bool have_all_answered(const Ping& ping) const;

 private:
  class Worker;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::size_t adopted_ = 0;
  std::chrono::steady_clock::time_point next_check_at_;
};

}  // namespace cuckood::server
