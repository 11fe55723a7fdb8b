#pragma once

#include <memory>

#include "server/service/service.hpp"
#include "server/session/output.hpp"

namespace cuckood::server {

// The body of a reply that may be of any length, and so is written in bounded steps.
class Listing {
 public:
  virtual ~Listing() = default;
  // Writes at most Output::kSpareBytes. Returns false once there is no more.
  [[nodiscard]] virtual bool step(Output& output, store::Now now) = 0;
  // To be asked before each step. If so, `wake` is called when it is worth asking again.
  [[nodiscard]] virtual bool must_wait(const Waker& /*wake*/, store::Now /*now*/) { return false; }
  [[nodiscard]] virtual bool holds_pages() const { return false; }
  [[nodiscard]] virtual bool is_a_quiet_deletion_under_way() const { return false; }
  // If so, it lasts as long as the connection, and further input means nothing.
  [[nodiscard]] virtual bool is_endless() const { return false; }
};

// These keep a copy of the command, but nothing that it points to.
[[nodiscard]] std::unique_ptr<Listing> list_items(Service& service,
                                                  const protocol::Command& command);
[[nodiscard]] std::unique_ptr<Listing> list_connections(Service& service,
                                                        const protocol::Command& command);
[[nodiscard]] std::unique_ptr<Listing> list_prefixes(Service& service,
                                                     const protocol::Command& command);
[[nodiscard]] std::unique_ptr<Listing> list_detail(Service& service,
                                                   const protocol::Command& command);
[[nodiscard]] std::unique_ptr<Listing> list_events(std::unique_ptr<Watchers::Watcher> watcher);
// Its one line comes when the deletion is done. It may have to wait before that can start.
[[nodiscard]] std::unique_ptr<Listing> delete_by_prefix(Service& service,
                                                        const protocol::Command& command,
                                                        const Waker& wake);

}  // namespace cuckood::server
