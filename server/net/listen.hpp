#pragma once

#include <sys/socket.h>

#include <span>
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

struct SocketAddress {
  // The name of an abstract one starts with a zero.
  [[nodiscard]] static SocketAddress of_unix_socket(const std::string& name);

  [[nodiscard]] const sockaddr* data() const { return reinterpret_cast<const sockaddr*>(&storage); }
  [[nodiscard]] int family() const { return storage.ss_family; }

  sockaddr_storage storage{};
  socklen_t size = 0;
};

// Empty if the name is not known.
[[nodiscard]] std::vector<SocketAddress> addresses_to_dial(const PeerAddress& address);

// The errno is 0 or EINPROGRESS if all is well.
[[nodiscard]] std::pair<Descriptor, int> begin_connecting(const SocketAddress& address);

// A name may stand for several addresses. Those that this machine lacks are skipped, if one is
// left. If one of the `inherited` sockets listens on an address, it is shared, or else made room
// for.
[[nodiscard]] std::vector<ListeningSocket> listen_on_tcp(
    const std::vector<ListenAddress>& addresses, std::size_t backlog,
    std::span<const Descriptor> inherited = {});
// Whether listening on those addresses would clash with one of the sockets.
[[nodiscard]] bool would_take_port_of(std::span<const Descriptor> listeners,
                                      const std::vector<ListenAddress>& addresses);

// For the kernel's routing and filters. Accepted sockets inherit it. Returns false if it is
// refused.
[[nodiscard]] bool set_mark(const ListeningSocket& listener, std::size_t mark);

// Lists the ports in the file that MEMCACHED_PORT_FILENAME names, if any, as memcached does.
void publish_ports(const std::vector<ListeningSocket>& listeners);

// Replaces a socket that nobody listens on any more, but no other file.
[[nodiscard]] Descriptor listen_on_unix_socket(const std::string& path, std::size_t mask,
                                               std::size_t backlog);

}  // namespace cuckood::server
