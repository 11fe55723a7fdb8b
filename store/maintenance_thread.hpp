#pragma once

#include <thread>

#include "store/store.hpp"

namespace cuckood::store {

// Runs a store's background work for as long as it lives. The store must outlive it.
class MaintenanceThread {
 public:
  explicit MaintenanceThread(Store& store);

  // Afterwards nothing else uses the store's items. The threads at idle priority are not waited
  // for until the destructor, because on a busy machine their priority can make that take seconds.
  void stop() {
    prefault_.request_stop();
    training_.request_stop();
    disk_.clear();
    maintenance_ = {};
  }

 private:
  std::jthread maintenance_;
  std::jthread prefault_;
  std::jthread training_;
  std::jthread standby_;
  std::vector<std::jthread> disk_;
};

}  // namespace cuckood::store
