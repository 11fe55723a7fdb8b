#pragma once

#include <string>
#include <vector>

#include "server/config/values.hpp"
#include "server/os/descriptor.hpp"

// Opens listening sockets that do not block. Failures are StartErrors.

namespace cuckood::server {

struct ListeningSocket {
  Descriptor socket;
  ListenerKind kind{Encryption::kNone};
};

// A name may stand for several addresses. Those that this machine lacks are skipped, if one is
// left.
[[nodiscard]] std::vector<ListeningSocket> listen_on_tcp(
    const std::vector<ListenAddress>& addresses, std::size_t backlog);

// For the kernel's routing and filters. Accepted sockets inherit it. Returns false if it is
// refused.
[[nodiscard]] bool set_mark(const ListeningSocket& listener, std::size_t mark);

// Lists the ports in the file that MEMCACHED_PORT_FILENAME names, if any, as memcached does.
void publish_ports(const std::vector<ListeningSocket>& listeners);

// Replaces a socket that nobody listens on any more, but no other file.
[[nodiscard]] Descriptor listen_on_unix_socket(const std::string& path, std::size_t mask,
                                               std::size_t backlog);

}  // namespace cuckood::server
