#pragma once

#include <string>
#include <vector>

#include "server/net/descriptor.hpp"
#include "server/options/options.hpp"

// Opens listening sockets that do not block. Failures are StartErrors.

namespace cuckood::server {

struct ListeningSocket {
  Descriptor socket;
  Encryption encryption = Encryption::kNone;
};

// A name may stand for several addresses. Those that this machine lacks are skipped, if one is
// left.
[[nodiscard]] std::vector<ListeningSocket> listen_on_tcp(
    const std::vector<ListenAddress>& addresses, int backlog);

// Replaces a socket that nobody listens on any more, but no other file.
[[nodiscard]] Descriptor listen_on_unix_socket(const std::string& path, unsigned mask, int backlog);

}  // namespace cuckood::server
