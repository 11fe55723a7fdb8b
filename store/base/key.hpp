#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string_view>

#define XXH_INLINE_ALL
// Read through memcpy. Inlined, xxHash's other ways can break strict aliasing.
#define XXH_FORCE_MEMORY_ACCESS 0
#include <xxhash.h>

#include "store/base/tenant_id.hpp"

namespace cuckood::store {

inline constexpr std::size_t kMaxKeyBytes = 250;

using Hash = std::uint64_t;

struct Bucket;

// Where a key seemed to be in the index, to someone who had no lock. It may be wrong.
struct SlotHint {
  const Bucket* bucket = nullptr;
  std::uint32_t index = 0;  // Of a slot that a bucket has.
};

// A key and its hash. The hash depends on the store's seed alone, which never changes, so it may
// be computed before any lock is taken. The text is borrowed.
struct Key {
  std::string_view text;
  Hash hash = 0;
  TenantId tenant = kOtherKeys;
  SlotHint hint;
};

[[nodiscard]] inline Hash hash_of(std::string_view text, std::uint64_t seed) {
  return XXH3_64bits_withSeed(text.data(), text.size(), seed);
}

// Picks a shard from the top 16 bits. The last shard gets twice the keys of the first, and the
// rest lie between. Equal shards would all outgrow their tables at once; these take turns.
[[nodiscard]] inline std::size_t shard_of(Hash hash, std::size_t shard_count) {
  constexpr std::uint64_t kOne = 1 << 16;
  const std::uint64_t x = hash >> 48;
  const std::uint64_t bent = x + x * (kOne - 1 - x) / (3 * kOne);  // Slope 4/3 down to 2/3.
  return bent * shard_count / kOne;
}

// The part of all keys that a shard gets.
[[nodiscard]] inline double share_of_shard(std::size_t shard, std::size_t shard_count) {
  // This undoes the bend.
  const auto keys_before = [&](std::size_t number) {
    return 2 - std::sqrt(4 - 3 * static_cast<double>(number) / static_cast<double>(shard_count));
  };
  return keys_before(shard + 1) - keys_before(shard);
}

}  // namespace cuckood::store
