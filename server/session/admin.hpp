#pragma once

#include "server/session/listings.hpp"

namespace cuckood::server {

// The commands that have no key. Made afresh for each.
class AdminCommands {
 public:
  struct Outcome {
    std::unique_ptr<Pending> rest;
    bool closes = false;
  };

  AdminCommands(Service& service, const Client& client, const Waker& wake, ThreadCounts& counts,
                Output& output, store::Now now)
      : service_{service},
        client_{client},
        wake_{wake},
        counts_{counts},
        output_{output},
        now_{now} {}

  // Writes its reply, or the start of it.
  [[nodiscard]] Outcome run(const protocol::Command& command);

 private:
  using Command = protocol::Command;

  [[nodiscard]] Outcome answer(const Command& command, protocol::Status status);
  [[nodiscard]] Outcome miss(Command command);
  [[nodiscard]] Outcome flush(const Command& command);
  [[nodiscard]] Outcome flush_tenants(const Command& command);
  [[nodiscard]] Outcome delete_prefix(const Command& command);
  [[nodiscard]] Outcome set_memory_limit(const Command& command);
  [[nodiscard]] Outcome move(const Command& command);
  [[nodiscard]] Outcome stats(const Command& command);
  [[nodiscard]] Outcome detail(const Command& command);
  [[nodiscard]] Outcome watch(const Command& command);
  [[nodiscard]] Outcome dump(const Command& command);
  [[nodiscard]] Outcome shut_down(const Command& command);

  Service& service_;
  const Client& client_;
  const Waker& wake_;
  ThreadCounts& counts_;
  Output& output_;
  const store::Now now_;
};

}  // namespace cuckood::server
