#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace cuckood::store {

inline constexpr std::size_t kMaxShards = 1024;

enum class Eviction : std::uint8_t { kAdaptive, kLru, kS3Fifo };
inline constexpr std::array<std::string_view, 3> kEvictionNames{"adaptive", "lru", "s3fifo"};

struct Config {
  std::size_t memory_bytes = std::size_t{64} << 20;
  std::size_t shards = 16;     // 1 to kMaxShards.
  std::size_t max_kicks = 64;  // 1 to kMaxKicksLimit.
  bool evicts = true;          // Otherwise a write that does not fit is refused.
  Eviction eviction = Eviction::kAdaptive;
  std::uint64_t seed = 0;  // Keep it secret: it decides which keys collide.
};

// Enough shards that workers seldom meet, but so few that their open pages, half empty on average,
// waste under 2% of the memory.
[[nodiscard]] std::size_t default_shard_count(std::size_t memory_bytes, std::size_t threads);

}  // namespace cuckood::store
