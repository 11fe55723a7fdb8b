#pragma once

#include <algorithm>
#include <cstdint>

// How -m relates to the memory of the whole process.

namespace cuckood::server {

inline constexpr std::size_t kMebibyte = 1 << 20;
// An index page, a ghost page, and enough for items that each queue can have an open page.
inline constexpr std::size_t kMinBytesPerShard = 256 * 1024;
inline constexpr std::uint64_t kMinMemoryBytes = 2 * kMebibyte;
inline constexpr std::uint64_t kProcessOverheadBytes = 16 * kMebibyte;
inline constexpr std::uint64_t kBytesPerConnection = 16 * 1024;
// OpenSSL's state and a record each way, which docs/security.md has measurements of.
inline constexpr std::uint64_t kBytesPerTlsConnection = kBytesPerConnection + 64 * 1024;

// The overhead above pays for the buffers of this many workers.
inline constexpr std::uint64_t kWorkersInOverhead = 16;
inline constexpr std::uint64_t kBytesPerFurtherWorker = 384 * 1024;

// The most workers that are started unasked. A small cache would pay dearly for further ones.
constexpr std::uint64_t most_default_workers(std::uint64_t memory_bytes) {
  return std::clamp<std::uint64_t>(memory_bytes / (64 * kMebibyte), kWorkersInOverhead, 64);
}

// What takes memory outside -m.
struct ProcessOverhead {
  std::uint64_t connections = 0;
  bool has_tls = false;
  std::uint64_t workers = 1;

  [[nodiscard]] constexpr std::uint64_t bytes_per_connection() const {
    return has_tls ? kBytesPerTlsConnection : kBytesPerConnection;
  }
  [[nodiscard]] constexpr std::uint64_t bytes() const {
    const std::uint64_t further_workers = workers - std::min(workers, kWorkersInOverhead);
    return kProcessOverheadBytes + connections * bytes_per_connection() +
           further_workers * kBytesPerFurtherWorker;
  }
};

// The overhead has room for sixteen workers, or for a few of them beside the threads and scratch
// space of compression and the flash tier. This is what -m pays for having both.
constexpr std::uint64_t bytes_past_overhead(std::uint64_t memory_bytes, std::uint64_t workers,
                                            unsigned features) {
  constexpr std::uint64_t kBytesPerFeature = 2 * kMebibyte;
  constexpr std::uint64_t kRoomBytes = 3 * kMebibyte;
  if (features == 0) return 0;
  const std::uint64_t needed =
      std::min(workers, kWorkersInOverhead) * kBytesPerFurtherWorker + features * kBytesPerFeature;
  return std::min(needed - std::min(needed, kRoomBytes), memory_bytes / 8);
}

// What `-m auto` takes of a cgroup's limit, in whole megabytes.
constexpr std::uint64_t automatic_memory_bytes(std::uint64_t limit_bytes,
                                               ProcessOverhead overhead) {
  // The cgroup pays for these two as well, though they are the kernel's.
  const std::uint64_t socket_buffers = std::min<std::uint64_t>(limit_bytes / 8, 1024 * kMebibyte);
  const std::uint64_t page_tables = limit_bytes / 256;
  // -c is often set far above need, and must not leave the cache with nothing.
  overhead.connections =
      std::min(overhead.connections, limit_bytes / 4 / overhead.bytes_per_connection());
  const std::uint64_t kept = overhead.bytes() + socket_buffers + page_tables;
  return (std::max(limit_bytes, kept + kMinMemoryBytes) - kept) / kMebibyte * kMebibyte;
}

}  // namespace cuckood::server
