#include "server/net/listen.hpp"

#include <fmt/format.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>

#include "server/os/log.hpp"

namespace cuckood::server {
namespace {

using Endpoint = boost::asio::ip::tcp::endpoint;
using Resolver = boost::asio::ip::tcp::resolver;

[[noreturn]] void fail(const ListenAddress& address, std::string_view why) {
  const std::string host =
      address.host == ListenAddress::kLoopback ? "loopback" : in_quotes(address.host);
  throw StartError{fmt::format("cannot listen on port {} of {}: {}", address.port, host, why)};
}

std::vector<Endpoint> resolve(const ListenAddress& address, boost::system::error_code& error) {
  // With no host, it gives the wildcards if it is passive, and otherwise the loopback addresses.
  const bool is_everywhere = address.host == ListenAddress::kEverywhere;
  boost::asio::io_context io;
  const auto found =
      Resolver{io}.resolve(is_everywhere ? "" : address.host, std::to_string(address.port),
                           is_everywhere ? Resolver::passive : Resolver::flags{}, error);
  return {found.begin(), found.end()};
}

std::vector<Endpoint> resolve(const ListenAddress& address) {
  boost::system::error_code error;
  std::vector<Endpoint> found = resolve(address, error);
  if (error) fail(address, error.message());
  return found;
}

// Its port is 0 unless the socket is for TCP.
Endpoint endpoint_of(const Descriptor& socket) {
  Endpoint endpoint;
  auto size = static_cast<socklen_t>(endpoint.capacity());
  const bool is_tcp = getsockname(socket.get(), endpoint.data(), &size) == 0 &&
                      endpoint.data()->sa_family != AF_UNIX;
  return is_tcp ? endpoint : Endpoint{};
}

bool clash(const Endpoint& one, const Endpoint& other) {
  return one.port() != 0 && one.port() == other.port() && one.protocol() == other.protocol() &&
         (one == other || one.address().is_unspecified() || other.address().is_unspecified());
}

Descriptor open_socket(int family) {
  return Descriptor{socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
}

void turn_on(const Descriptor& socket, int level, int option, int on = 1) {
  setsockopt(socket.get(), level, option, &on, sizeof on);
}

// Returns 0 or an errno.
int add_listener(const Endpoint& address, ListenerKind kind, std::size_t backlog,
                 std::span<const Descriptor> inherited, std::vector<ListeningSocket>& listeners) {
  // The kernel prefers a listener of one address to a wildcard, so a wildcard keeps those too.
  bool is_inherited = false;
  for (const Descriptor& other : inherited) {
    const Endpoint its = endpoint_of(other);
    if (!clash(its, address) || (its != address && !address.address().is_unspecified())) continue;
    listeners.push_back({other.copy(), kind});
    is_inherited |= its == address;
  }
  if (is_inherited) return 0;
  Descriptor socket = open_socket(address.protocol().family());
  if (socket.get() < 0) return errno;
  turn_on(socket, SOL_SOCKET, SO_REUSEADDR);
  // Accepted sockets inherit these three. Without the first, the kernel takes megabytes of replies
  // for each client that does not read them.
  const int most_unsent_bytes = 128 * 1024;
  setsockopt(socket.get(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &most_unsent_bytes,
             sizeof most_unsent_bytes);
  turn_on(socket, SOL_SOCKET, SO_KEEPALIVE);
  turn_on(socket, IPPROTO_TCP, TCP_NODELAY);
  if (address.address().is_v6()) turn_on(socket, IPPROTO_IPV6, IPV6_V6ONLY);
  // A wildcard and one of its addresses can both be listened on, if both allow it for that moment.
  const auto share_port = [&](int on) {
    for (const Descriptor& other : inherited) {
      if (!clash(endpoint_of(other), address)) continue;
      turn_on(other, SOL_SOCKET, SO_REUSEPORT, on);
      turn_on(socket, SOL_SOCKET, SO_REUSEPORT, on);
    }
  };
  share_port(1);
  const bool listens =
      bind(socket.get(), address.data(), static_cast<socklen_t>(address.size())) == 0 &&
      listen(socket.get(), static_cast<int>(backlog)) == 0;
  const int error = listens ? 0 : errno;
  share_port(0);
  if (listens) listeners.push_back({std::move(socket), kind});
  return error;
}

}  // namespace

SocketAddress SocketAddress::of_unix_socket(const std::string& name) {
  sockaddr_un local{.sun_family = AF_UNIX};
  SocketAddress address{
      .size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) +
                                     name.copy(local.sun_path, sizeof local.sun_path - 1))};
  std::memcpy(&address.storage, &local, sizeof local);
  return address;
}

std::vector<SocketAddress> addresses_to_dial(const PeerAddress& address) {
  if (!address.tcp) return {SocketAddress::of_unix_socket(address.text)};
  std::vector<SocketAddress> addresses;
  boost::system::error_code ignored;
  for (const Endpoint& each : resolve(*address.tcp, ignored)) {
    addresses.push_back({.size = static_cast<socklen_t>(each.size())});
    std::memcpy(&addresses.back().storage, each.data(), each.size());
  }
  return addresses;
}

std::pair<Descriptor, int> begin_connecting(const SocketAddress& address) {
  Descriptor socket = open_socket(address.family());
  if (socket.get() >= 0) turn_on(socket, IPPROTO_TCP, TCP_NODELAY);
  const int error =
      socket.get() < 0 || connect(socket.get(), address.data(), address.size) != 0 ? errno : 0;
  return {std::move(socket), error};
}

bool would_take_port_of(std::span<const Descriptor> listeners,
                        const std::vector<ListenAddress>& addresses) {
  for (const ListenAddress& address : addresses) {
    for (const Endpoint& each : resolve(address)) {
      if (std::ranges::any_of(listeners, std::bind_front(clash, each), endpoint_of)) return true;
    }
  }
  return false;
}

std::vector<ListeningSocket> listen_on_tcp(const std::vector<ListenAddress>& addresses,
                                           std::size_t backlog,
                                           std::span<const Descriptor> inherited) {
  // Lists often name an address twice: as 127.0.0.1 and localhost, or within a wildcard.
  std::vector<std::vector<Endpoint>> resolved;
  std::map<Endpoint, ListenerKind> named;
  for (const ListenAddress& address : addresses) {
    for (const Endpoint& each : resolved.emplace_back(resolve(address)))
      named.emplace(each, address.kind);
  }

  std::vector<ListeningSocket> listeners;
  std::set<Endpoint> bound;
  for (std::size_t index = 0; const ListenAddress& address : addresses) {
    int error = 0;
    bool listens = false;
    for (const Endpoint& each : resolved[index++]) {
      const Endpoint wildcard{each.protocol(), each.port()};
      const Endpoint& widest = named.contains(wildcard) ? wildcard : each;
      if (named.at(widest) != address.kind) {
        fail(address, "-l names it twice, with different kinds of TLS or protocol");
      }
      const bool is_covered = widest != each || bound.contains(each);
      error = is_covered ? 0 : add_listener(each, address.kind, backlog, inherited, listeners);
      if (error == EAFNOSUPPORT || error == EADDRNOTAVAIL) continue;
      if (error != 0) fail(address, std::strerror(error));
      bound.insert(each);
      listens = true;
    }
    if (!listens) fail(address, std::strerror(error));
  }
  return listeners;
}

bool set_mark(const ListeningSocket& listener, std::size_t mark) {
  const auto value = static_cast<std::uint32_t>(mark);
  return setsockopt(listener.socket.get(), SOL_SOCKET, SO_MARK, &value, sizeof value) == 0;
}

void publish_ports(const std::vector<ListeningSocket>& listeners) {
  const char* path = std::getenv("MEMCACHED_PORT_FILENAME");
  if (path == nullptr || listeners.empty()) return;
  // Renamed at the end, since its readers wait for it to appear.
  const std::string draft = std::string{path} + ".lck";
  std::ofstream file{draft};
  for (const ListeningSocket& listener : listeners) {
    const std::string address = local_address(listener.socket.get());
    file << (address.starts_with("tcp6") ? "TCP INET6: " : "TCP INET: ")
         << address.substr(address.rfind(':') + 1) << '\n';
  }
  if (!file.flush() || std::rename(draft.c_str(), path) != 0) {
    log(Level::kWarning, "cannot write MEMCACHED_PORT_FILENAME {:?}: {}", std::string_view{path},
        std::strerror(errno));
  }
}

Descriptor listen_on_unix_socket(const std::string& path, std::size_t mask, std::size_t backlog) {
  const auto failure = [&](int error) {
    return StartError{
        fmt::format("cannot listen on {}: {}", in_quotes(path), std::strerror(error))};
  };
  sockaddr_un local{.sun_family = AF_UNIX};
  if (path.size() >= sizeof local.sun_path) throw failure(ENAMETOOLONG);
  path.copy(local.sun_path, path.size());
  const auto* address = reinterpret_cast<const sockaddr*>(&local);

  std::error_code ignored;
  if (std::filesystem::is_socket(path, ignored)) {
    const Descriptor probe = open_socket(AF_UNIX);
    if (connect(probe.get(), address, sizeof local) != 0 && errno == ECONNREFUSED)
      unlink(path.c_str());
  }
  Descriptor socket = open_socket(AF_UNIX);
  const mode_t usual_umask = umask(~mask & 0777);
  const bool is_bound = bind(socket.get(), address, sizeof local) == 0;
  umask(usual_umask);
  if (!is_bound || listen(socket.get(), static_cast<int>(backlog)) != 0) throw failure(errno);
  return socket;
}

}  // namespace cuckood::server
