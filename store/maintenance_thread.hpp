#pragma once

#include <thread>

#include "store/store.hpp"

namespace cuckood::store {

// Runs a store's background work for as long as it lives. The store must outlive it.
class MaintenanceThread {
 public:
  explicit MaintenanceThread(Store& store);

 private:
  std::jthread maintenance_;
  std::jthread prefault_;
};

}  // namespace cuckood::store
