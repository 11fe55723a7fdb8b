#include "server/net/listen.hpp"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cstddef>
#include <cstring>
#include <filesystem>
#include <map>
#include <memory>
#include <set>

#include "server/options/values.hpp"

namespace cuckood::server {
namespace {

using AddressList = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

[[noreturn]] void fail(const ListenAddress& address, std::string_view why) {
  const std::string host =
      address.host == ListenAddress::kLoopback ? "loopback" : in_quotes(address.host);
  throw StartError{fmt::format("cannot listen on port {} of {}: {}", address.port, host, why)};
}

AddressList resolve(const ListenAddress& address) {
  const bool is_everywhere = address.host == ListenAddress::kEverywhere;
  const bool is_named = !is_everywhere && address.host != ListenAddress::kLoopback;
  const addrinfo hints{.ai_flags = is_everywhere ? AI_PASSIVE : 0, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int error = getaddrinfo(is_named ? address.host.c_str() : nullptr,
                                std::to_string(address.port).c_str(), &hints, &found);
  if (error != 0) fail(address, gai_strerror(error));
  return {found, freeaddrinfo};
}

Descriptor open_socket(int family) {
  return Descriptor{socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
}

void turn_on(const Descriptor& socket, int level, int option) {
  const int on = 1;
  setsockopt(socket.get(), level, option, &on, sizeof on);
}

std::string bytes_of(const addrinfo& address) {
  return {reinterpret_cast<const char*>(address.ai_addr), address.ai_addrlen};
}

// The address that stands for all of this one's family, on the same port.
std::string bytes_of_wildcard_for(const addrinfo& address) {
  // Both families start with the family and the port, and their wildcards are zero from there.
  std::string bytes = bytes_of(address).substr(0, offsetof(sockaddr_in, sin_addr));
  bytes.resize(address.ai_addrlen);
  return bytes;
}

// Returns 0 or an errno.
int add_listener(const addrinfo& address, Encryption encryption, int backlog,
                 std::vector<ListeningSocket>& listeners) {
  Descriptor socket = open_socket(address.ai_family);
  if (socket.get() < 0) return errno;
  turn_on(socket, SOL_SOCKET, SO_REUSEADDR);
  // Accepted sockets inherit these two.
  turn_on(socket, SOL_SOCKET, SO_KEEPALIVE);
  turn_on(socket, IPPROTO_TCP, TCP_NODELAY);
  if (address.ai_family == AF_INET6) turn_on(socket, IPPROTO_IPV6, IPV6_V6ONLY);
  if (bind(socket.get(), address.ai_addr, address.ai_addrlen) != 0 ||
      listen(socket.get(), backlog) != 0) {
    return errno;
  }
  listeners.push_back({std::move(socket), encryption});
  return 0;
}

}  // namespace

std::vector<ListeningSocket> listen_on_tcp(const std::vector<ListenAddress>& addresses,
                                           int backlog) {
  // Lists often name an address twice: as 127.0.0.1 and localhost, or within a wildcard.
  std::vector<AddressList> resolved;
  std::map<std::string, Encryption> named;
  for (const ListenAddress& address : addresses) {
    resolved.push_back(resolve(address));
    for (const addrinfo* each = resolved.back().get(); each != nullptr; each = each->ai_next) {
      named.emplace(bytes_of(*each), address.encryption);
    }
  }

  std::vector<ListeningSocket> listeners;
  std::set<std::string> bound;
  for (std::size_t index = 0; const ListenAddress& address : addresses) {
    int error = 0;
    bool listens = false;
    for (const addrinfo* each = resolved[index++].get(); each != nullptr; each = each->ai_next) {
      const std::string bytes = bytes_of(*each);
      const std::string wildcard = bytes_of_wildcard_for(*each);
      const std::string& widest = named.contains(wildcard) ? wildcard : bytes;
      if (named.at(widest) != address.encryption) {
        fail(address, "-l names it twice, with different kinds of TLS");
      }
      const bool is_covered = widest != bytes || bound.contains(bytes);
      error = is_covered ? 0 : add_listener(*each, address.encryption, backlog, listeners);
      if (error == EAFNOSUPPORT || error == EADDRNOTAVAIL) continue;
      if (error != 0) fail(address, std::strerror(error));
      bound.insert(bytes);
      listens = true;
    }
    if (!listens) fail(address, std::strerror(error));
  }
  return listeners;
}

Descriptor listen_on_unix_socket(const std::string& path, unsigned mask, int backlog) {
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
  if (!is_bound || listen(socket.get(), backlog) != 0) throw failure(errno);
  return socket;
}

}  // namespace cuckood::server
