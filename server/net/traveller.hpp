#pragma once

#include "server/net/sender.hpp"
#include "server/session/session.hpp"

namespace cuckood::server {

// A client on its way to a worker or from one: just accepted, or between two commands in a
// handover.
struct Traveller {
  [[nodiscard]] static Traveller of(store::Store& store, std::unique_ptr<Client> client,
                                    std::unique_ptr<Transport> transport = nullptr) {
    return {std::move(client), std::move(transport), HeldBytes{store}, Sender{store}};
  }

  std::unique_ptr<Client> client;
  std::unique_ptr<Transport> transport;  // If it is null, the worker makes one.
  HeldBytes unread;
  Sender unsent;
  Bookmark bookmark;
  bool is_successor = false;
};

}  // namespace cuckood::server
