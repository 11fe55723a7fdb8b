#pragma once

#include "store/base/relaxed.hpp"
#include "store/handover/format.hpp"

namespace cuckood::store::handover {

// How the last handover stands, on either side. One thread writes it.
struct Progress {
  Relaxed<std::uint64_t> items_moved;
  Relaxed<std::uint64_t> items_dropped;  // They came, and found no room.
  Relaxed<std::uint64_t> keys_pulled;
  Relaxed<std::uint64_t> items_left;
  Relaxed<std::uint64_t> bytes_left;
  Relaxed<std::uint32_t> seconds_left;

  void set(Remainder remainder) {
    items_left = +remainder.items;
    bytes_left = +remainder.bytes;
    seconds_left = +remainder.seconds;
  }
};

}  // namespace cuckood::store::handover
