#pragma once

#include <span>
#include <thread>

#include "store/engine/feature.hpp"

namespace cuckood::store {

// Runs jobs, each on a thread, for as long as it lives. They must outlive it.
class BackgroundThreads {
 public:
  explicit BackgroundThreads(std::span<const Job> jobs);
  ~BackgroundThreads() { stop(); }

  // Afterwards nothing else uses the store's items. The threads at idle priority are not waited
  // for until the destructor, because on a busy machine their priority can make that take seconds.
  void stop();

 private:
  const std::span<const Job> jobs_;
  std::vector<std::jthread> threads_;
};

}  // namespace cuckood::store
