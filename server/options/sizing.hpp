#pragma once

#include <algorithm>
#include <cstdint>

#include "server/options/options.hpp"

// How -m relates to the memory of the whole process.

namespace cuckood::server {

inline constexpr std::uint64_t kMinMemoryBytes = 2 * kMebibyte;
inline constexpr std::uint64_t kProcessOverheadBytes = 16 * kMebibyte;
inline constexpr std::uint64_t kBytesPerConnection = 16 * 1024;
// OpenSSL's state and a record each way, which docs/security.md has measurements of.
inline constexpr std::uint64_t kBytesPerTlsConnection = kBytesPerConnection + 64 * 1024;

inline std::uint64_t bytes_per_connection(const Options& options) {
  return options.tls ? kBytesPerTlsConnection : kBytesPerConnection;
}

constexpr std::uint64_t peak_bytes(std::uint64_t memory_bytes, std::uint64_t connections,
                                   std::uint64_t bytes_each = kBytesPerConnection) {
  return memory_bytes + kProcessOverheadBytes + connections * bytes_each;
}

// What `-m auto` takes of a cgroup's limit, in whole megabytes.
constexpr std::uint64_t automatic_memory_bytes(std::uint64_t limit_bytes, std::uint64_t connections,
                                               std::uint64_t bytes_each = kBytesPerConnection) {
  // The cgroup pays for these two as well, though they are the kernel's.
  const std::uint64_t socket_buffers = std::min<std::uint64_t>(limit_bytes / 8, 1024 * kMebibyte);
  const std::uint64_t page_tables = limit_bytes / 256;
  // -c is often set far above need, and must not leave the cache with nothing.
  const std::uint64_t paid_connections = std::min(connections, limit_bytes / 4 / bytes_each);
  const std::uint64_t kept =
      peak_bytes(0, paid_connections, bytes_each) + socket_buffers + page_tables;
  return (std::max(limit_bytes, kept + kMinMemoryBytes) - kept) / kMebibyte * kMebibyte;
}

}  // namespace cuckood::server
