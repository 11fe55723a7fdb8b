#pragma once

#include <list>

#include "server/app/serve.hpp"
#include "server/net/acceptor.hpp"
#include "server/net/workers.hpp"

namespace cuckood::server {

// Lets clients in through the listeners, and serves the metrics.
class Entrances {
 public:
  Entrances(boost::asio::io_context& io, Service& service, Workers& workers,
            const Premises& premises);

  // Meanwhile, a successor that shares the listeners gets all who come.
  void pause_clients();
  void pause_metrics() { metrics_ = {}; }
  void resume();

 private:
  void admit(Descriptor socket, bool can_stay, ListenerKind kind);

  Service& service_;
  Workers& workers_;
  const Premises& premises_;
  std::jthread metrics_;
  std::list<Acceptor> acceptors_;
};

}  // namespace cuckood::server
