#pragma once

#include <vector>

#include "server/net/listen.hpp"
#include "server/service/service.hpp"

namespace cuckood::server {

// Starts the workers, and hands them the connections that come to the listeners. Returns after
// SIGTERM, SIGINT, SIGUSR1 or the shutdown command, once the replies owed have been sent. SIGHUP
// reloads the users and the certificates.
void serve(Service& service, std::vector<ListeningSocket> listeners,
           std::vector<ListeningSocket> metrics_listeners = {},
           const std::vector<std::filesystem::path>& memory_limit_files = {});

// Holds those signals back until serve() is ready for them.
void block_signals();

}  // namespace cuckood::server
