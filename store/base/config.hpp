#pragma once

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdint>

#include "store/base/sizes.hpp"

namespace cuckood::store {

inline constexpr std::size_t kMaxShards = 1024;
// The largest `max_kicks`. It sizes the path search's queue, which is on the stack.
inline constexpr std::size_t kMaxKicksLimit = 4096;

enum class Eviction : std::uint8_t { kAdaptive, kLru, kS3Fifo };

struct Config {
  std::size_t memory_bytes = std::size_t{64} << 20;
  std::size_t shards = 16;     // 1 to kMaxShards.
  std::size_t max_kicks = 64;  // 1 to kMaxKicksLimit.
  bool evicts = true;          // Otherwise a write that does not fit is refused.
  Eviction eviction = Eviction::kAdaptive;
  std::uint64_t seed = 0;  // Keep it secret: it decides which keys collide.
  bool compresses = false;
  std::size_t readers = 1;  // Threads, each of which needs memory to expand values.
  std::size_t tenants = 1;  // That are expected. Each gets a part of the policy's sample.
  std::size_t system_page_bytes = sysconf(_SC_PAGESIZE);
};

// Only a queue that is in use has an open page.
inline constexpr std::size_t kUsualQueues = 4;

// Enough shards that workers seldom meet, but so few that their open pages, half empty on average,
// waste under 2% of the memory. Each tenant has its own, so many tenants may waste more.
[[nodiscard]] inline std::size_t default_shard_count(std::size_t memory_bytes, std::size_t threads,
                                                     std::size_t tenants = 1) {
  const std::size_t affordable = memory_bytes / 50 / (kUsualQueues * kPageBytes / 2);
  const std::size_t wanted = std::clamp<std::size_t>(affordable / tenants, 4 * threads,
                                                     std::max<std::size_t>(64, 16 * threads));
  return std::bit_floor(std::clamp<std::size_t>(std::min(affordable, wanted), 1, kMaxShards));
}

}  // namespace cuckood::store
