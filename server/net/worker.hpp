#pragma once

#include <memory>

#include "server/service/service.hpp"

namespace cuckood::server {

// A thread with an Asio event loop of its own. A connection stays on the worker that adopted it.
class Worker {
 public:
  Worker(Service& service, std::size_t number);
  // Waits for the thread to end, so call drain() first.
  ~Worker();

  // These may be called from any thread.
  void adopt(std::unique_ptr<Client> client);
  // Connections answer what has arrived and close, or are closed after a grace period.
  void drain();

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace cuckood::server
