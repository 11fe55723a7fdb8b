#pragma once

#include <vector>

#include "server/net/descriptor.hpp"
#include "server/service.hpp"

namespace cuckood::server {

// Starts the workers, and hands them the connections that come to the listeners. Returns after
// SIGTERM, SIGINT, SIGUSR1 or the shutdown command, once the replies owed have been sent.
void serve(Service& service, std::vector<Descriptor> listeners);

// Holds those signals back until serve() is ready for them.
void block_stop_signals();

}  // namespace cuckood::server
