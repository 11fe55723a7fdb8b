#pragma once

#include <algorithm>
#include <cstdint>

#include "server/options/options.hpp"

// How -m relates to the memory of the whole process.

namespace cuckood::server {

inline constexpr std::uint64_t kMinMemoryBytes = 2 * kMebibyte;
inline constexpr std::uint64_t kProcessOverheadBytes = 16 * kMebibyte;
inline constexpr std::uint64_t kBytesPerConnection = 16 * 1024;

constexpr std::uint64_t peak_bytes(std::uint64_t memory_bytes, std::uint64_t connections) {
  return memory_bytes + kProcessOverheadBytes + connections * kBytesPerConnection;
}

// What `-m auto` takes of a cgroup's limit, in whole megabytes.
constexpr std::uint64_t automatic_memory_bytes(std::uint64_t limit_bytes,
                                               std::uint64_t connections) {
  // The cgroup pays for these two as well, though they are the kernel's.
  const std::uint64_t socket_buffers = std::min<std::uint64_t>(limit_bytes / 8, 1024 * kMebibyte);
  const std::uint64_t page_tables = limit_bytes / 256;
  // -c is often set far above need, and must not leave the cache with nothing.
  const std::uint64_t paid_connections =
      std::min(connections, limit_bytes / 4 / kBytesPerConnection);
  const std::uint64_t kept = peak_bytes(0, paid_connections) + socket_buffers + page_tables;
  return (std::max(limit_bytes, kept + kMinMemoryBytes) - kept) / kMebibyte * kMebibyte;
}

}  // namespace cuckood::server
