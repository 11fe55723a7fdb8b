#pragma once

#include <cstdint>

#include "store/base/key.hpp"

namespace cuckood::store {

// Numbers that follow from a seed, in 16 bytes of state. Not thread-safe.
class Random {
 public:
  explicit Random(std::uint64_t seed) : seed_{seed} {}

  std::uint64_t next() {
    ++count_;
    return XXH3_64bits_withSeed(&count_, sizeof count_, seed_);
  }

 private:
  std::uint64_t seed_;
  std::uint64_t count_ = 0;
};

}  // namespace cuckood::store
