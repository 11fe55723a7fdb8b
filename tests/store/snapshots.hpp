#pragma once

#include "store/snapshot/snapshot.hpp"
#include "tests/store/fixture.hpp"

// Snapshots in memory.

namespace cuckood::store {

inline std::string saved(Cache& cache) {
  std::string bytes;
  cache.store.save([&](std::string_view more) { bytes += more; });
  return bytes;
}

inline snapshot::Loaded load(Cache& cache, std::string_view bytes, std::size_t threads = 1) {
  const auto read = [&](std::span<char> into) {
    const std::size_t size = bytes.copy(into.data(), into.size());
    bytes.remove_prefix(size);
    return size;
  };
  return cache.store.load(read, threads);
}

}  // namespace cuckood::store
