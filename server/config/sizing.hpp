#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

// How -m relates to the memory of the whole process.

namespace cuckood::server {

inline constexpr std::size_t kMebibyte = 1 << 20;
// An index page, a ghost page, and enough for items that each queue can have an open page.
inline constexpr std::size_t kMinBytesPerShard = 256 * 1024;
inline constexpr std::uint64_t kMinMemoryBytes = 2 * kMebibyte;
inline constexpr std::uint64_t kDefaultMemoryBytes = 64 * kMebibyte;
inline constexpr std::uint64_t kProcessOverheadBytes = 16 * kMebibyte;
inline constexpr std::uint64_t kBytesPerConnection = 16 * 1024;

// The overhead above pays for the buffers of this many workers.
inline constexpr std::uint64_t kWorkersInOverhead = 16;
inline constexpr std::uint64_t kBytesPerFurtherWorker = 384 * 1024;

// The most workers that are started unasked. A small cache would pay dearly for further ones.
constexpr std::uint64_t most_default_workers(std::uint64_t memory_bytes) {
  return std::clamp<std::uint64_t>(memory_bytes / (64 * kMebibyte), kWorkersInOverhead, 64);
}

// Half of what a start asks for, since the number of shards can no longer be chosen.
constexpr std::uint64_t least_memory_bytes(std::uint64_t shards) {
  return std::max(kMinMemoryBytes, shards * kMinBytesPerShard / 2);
}

// The overhead has room for sixteen workers, or for a few of them beside the threads and scratch
// space of compression and the flash tier. This is what -m pays for having both.
constexpr std::uint64_t bytes_past_overhead(std::uint64_t memory_bytes, std::uint64_t workers,
                                            unsigned features) {
  constexpr std::uint64_t kBytesPerFeature = 2 * kMebibyte;
  constexpr std::uint64_t kRoomBytes = 2 * kMebibyte;
  if (features == 0) return 0;
  const std::uint64_t needed =
      std::min(workers, kWorkersInOverhead) * kBytesPerFurtherWorker + features * kBytesPerFeature;
  return std::min(needed - std::min(needed, kRoomBytes), memory_bytes / 8);
}

// What `-m auto` asks for, in whole megabytes. It leaves enough that ordinary changes in the number
// of connections do not move the limit.
constexpr std::uint64_t automatic_memory_bytes(std::optional<std::uint64_t> container_bytes) {
  if (!container_bytes) return kDefaultMemoryBytes;
  const std::uint64_t kept =
      kProcessOverheadBytes + std::min(*container_bytes / 16, 2048 * kMebibyte);
  return (std::max(*container_bytes, kept + kMinMemoryBytes) - kept) / kMebibyte * kMebibyte;
}

// The size that shards and buffers are chosen for. The limit in force is then fitted to what is
// really free.
constexpr std::uint64_t memory_to_plan_for(std::uint64_t asked_bytes,
                                           std::optional<std::uint64_t> ceiling_bytes) {
  if (!ceiling_bytes) return asked_bytes;
  const std::uint64_t most = *ceiling_bytes - std::min(*ceiling_bytes / 2, 8 * kMebibyte);
  return std::min(asked_bytes, std::max(most / kMebibyte * kMebibyte, kMinMemoryBytes));
}

}  // namespace cuckood::server
