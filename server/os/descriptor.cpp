#include "server/os/descriptor.hpp"

#include <fmt/format.h>
#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>

namespace cuckood::server {
namespace {

std::string address_of(int socket, int (*ask)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  if (ask(socket, address, &size) != 0) return "gone";
  if (storage.ss_family == AF_UNIX) {
    return fmt::format("unix:{}", reinterpret_cast<const sockaddr_un&>(storage).sun_path);
  }
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  return storage.ss_family == AF_INET6 ? fmt::format("tcp6:[{}]:{}", host.data(), port.data())
                                       : fmt::format("tcp:{}:{}", host.data(), port.data());
}

}  // namespace

std::string local_address(int socket) { return address_of(socket, getsockname); }

std::string peer_address(int socket) { return address_of(socket, getpeername); }

}  // namespace cuckood::server
