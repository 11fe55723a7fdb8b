#pragma once

#include "store/snapshot/snapshot.hpp"
#include "tests/store/fixture.hpp"

// Snapshots in memory.

namespace cuckood::store {

inline std::string saved(Cache& cache) {
  std::string bytes;
  snapshot::save(cache.store, [&](std::string_view more) { bytes += more; });
  return bytes;
}

inline snapshot::Loaded load(Cache& cache, std::string_view bytes) {
  return snapshot::load(cache.store, [&](std::span<char> into) {
    const std::size_t size = bytes.copy(into.data(), into.size());
    bytes.remove_prefix(size);
    return size;
  });
}

}  // namespace cuckood::store
