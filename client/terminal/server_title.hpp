#pragma once

#include <map>

#include "client/library/text.hpp"

namespace cuckood::client {

// Such as "cuckood 0.1.0", from a server's `stats`.
inline std::string server_title(const std::map<std::string, std::string>& statistics) {
  if (statistics.contains("cuckood_version"))
    return "cuckood " + escape(statistics.at("cuckood_version"));
  const std::string kind = statistics.contains("libevent") ? "memcached " : "version ";
  return statistics.contains("version") ? kind + escape(statistics.at("version")) : "server";
}

}  // namespace cuckood::client
