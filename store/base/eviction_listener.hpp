#pragma once

#include <string_view>

#include "store/base/expiry.hpp"

namespace cuckood::store {

// Is told of each item that leaves RAM to make room. It must not call the store.
class EvictionListener {
 public:
  struct Evicted {
    std::string_view key;
    std::size_t value_size;
    Expiry expiry;
    Tick accessed_at;
    bool fetched;
    bool is_on_disk;
  };

  virtual void note_eviction(const Evicted& item, Now now) = 0;

 protected:
  ~EvictionListener() = default;
};

}  // namespace cuckood::store
