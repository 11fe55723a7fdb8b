#pragma once

#include <thread>
#include <vector>

#include "server/net/listen.hpp"
#include "server/net/workers.hpp"

namespace cuckood::server {

// One more closes the oldest, so that idle connections cannot shut a probe out.
inline constexpr std::size_t kMaxMetricsConnections = 16;

// Serves /metrics and /healthz over HTTP until the thread is stopped, one request to a connection.
// With a thread and connections of its own, it answers however busy or full the cache is. The
// thread must end before the listeners do.
[[nodiscard]] std::jthread serve_metrics(Service& service, const Workers& workers,
                                         std::span<const ListeningSocket> listeners);

}  // namespace cuckood::server
