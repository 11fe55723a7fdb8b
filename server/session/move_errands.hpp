#pragma once

#include "server/moving/pull.hpp"
#include "server/service/service.hpp"
#include "server/session/pending.hpp"

// What a session does about a move from memcached, other than relaying. Each needs the move's gate.

namespace cuckood::server {

// Why the command cannot run in that phase, or kOk.
[[nodiscard]] protocol::Status move_forbids(const protocol::Command& command,
                                            const Service& service, moving::Phase phase);
// While the phase changes.
[[nodiscard]] std::unique_ptr<Pending> await_gate(Service& service, const Waker& wake);
// For the `move` command.
[[nodiscard]] std::unique_ptr<Pending> give_order(Service& service,
                                                  const protocol::Command& command,
                                                  const Waker& wake);

// After the cut-over: what must be done in memcached before some commands may run here.
class Clearance {
 public:
  Clearance(Service& service, store::Now now);

  void add(const protocol::Command& command);
  // Null if there is nothing to wait for.
  [[nodiscard]] std::unique_ptr<Pending> send(const Waker& wake);

 private:
  Service& service_;
  const store::Now now_;
  std::shared_ptr<moving::Pull> pull_;
};

}  // namespace cuckood::server
