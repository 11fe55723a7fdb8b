#pragma once

#include <unordered_set>

#include "client/traffic/player.hpp"
#include "store/eviction/policy.hpp"
#include "store/item/item.hpp"

namespace cuckood::store {

// Lets traffic be played to the policy alone, with every key and no values.
class SimulatorTarget final : public traffic::Target {
 public:
  // The store also keeps a cushion of free pages, and some that are half empty.
  SimulatorTarget(Eviction mode, std::size_t cache_bytes)
      : simulator_{{.mode = mode,
                    .cache_bytes = static_cast<double>(cache_bytes) * 0.96,
                    .buckets = std::bit_floor(cache_bytes / 128)}} {}

  void run(std::span<traffic::Request> requests) override {
    using enum Event::Kind;
    for (traffic::Request& request : requests) {
      const std::string key = request.object.key();
      const Hash hash = hash_of(key, 0);
      if (request.is_read) {
        request.missed = simulator_.play({.hash = hash, .kind = kMiss}) == 0;
        if (request.missed) missed_.insert(hash);
        continue;
      }
      const std::size_t bytes =
          sizeof(Item) + key.size() + request.object.bytes + kIndexBytesPerItem;
      simulator_.play({.hash = hash,
                       .bytes = static_cast<std::uint32_t>(bytes),
                       .kind = missed_.erase(hash) != 0 ? kRefill : kBlindWrite});
    }
  }

 private:
  Simulator simulator_;
  std::unordered_set<Hash> missed_;
};

}  // namespace cuckood::store
