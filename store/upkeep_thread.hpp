#pragma once

#include <thread>

#include "store/store.hpp"

namespace cuckood::store {

// Runs a store's background work for as long as it lives. The store must outlive it.
class UpkeepThread {
 public:
  explicit UpkeepThread(Store& store);

 private:
  std::jthread upkeep_;
  std::jthread prefault_;
};

}  // namespace cuckood::store
