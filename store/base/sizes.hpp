#pragma once

#include <cstddef>

namespace cuckood::store {

inline constexpr std::size_t kCacheLineBytes = 64;

// Small enough that going through one takes microseconds, and that each shard can keep a few open.
inline constexpr std::size_t kPageBytes = 32 * 1024;

[[nodiscard]] constexpr std::size_t pages_for(std::size_t bytes) {
  return (bytes + kPageBytes - 1) / kPageBytes;
}

}  // namespace cuckood::store
