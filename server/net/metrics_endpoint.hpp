#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "server/net/listen.hpp"
#include "server/service/service.hpp"

namespace cuckood::server {

// Serves /metrics and /healthz over HTTP until it is destroyed, one request to a connection. It has
// a thread and connections of its own, so it answers however busy or full the cache is.
class MetricsEndpoint {
 public:
  // One more closes the oldest, so that idle connections cannot shut a probe out.
  static constexpr std::size_t kMaxConnections = 16;
  static constexpr std::uint32_t kMaxRequestBytes = 8 * 1024;
  static constexpr std::chrono::seconds kMaxConnectionTime{5};

  // The thread inherits the caller's signal mask. The service must outlive it.
  MetricsEndpoint(Service& service, std::vector<ListeningSocket> listeners);
  ~MetricsEndpoint();

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace cuckood::server
