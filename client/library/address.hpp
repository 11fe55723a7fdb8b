#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace cuckood::client {

struct Address {
  std::string host;  // Empty for a Unix socket.
  std::uint16_t port = 0;
  std::string path;

  // Takes "host", "host:port", ":port", "port", "[IPv6]:port", a bare IPv6 address, or a path
  // with a slash in it. Throws Failure for anything else.
  static Address parse(std::string_view text);
};

}  // namespace cuckood::client
