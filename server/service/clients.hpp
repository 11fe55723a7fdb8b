#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "server/config/values.hpp"
#include "server/os/descriptor.hpp"
#include "store/base/clock.hpp"
#include "store/base/relaxed.hpp"

namespace cuckood::server {

class Clients;

// What a connection is waiting for.
enum class Activity : std::uint8_t { kRequest, kRestOfValue, kClientToRead };

// An accepted socket, listed in Clients for as long as it is open.
class Client {
 public:
  Client(Clients& list, Descriptor socket, Encryption of_listener, store::Tick now)
      : encryption{of_listener}, last_active{now}, list_{list}, socket_{std::move(socket)} {}
  ~Client();

  [[nodiscard]] int socket() const { return socket_.get(); }

  const Encryption encryption;
  // Written by the connection's worker.
  store::Relaxed<store::Tick> last_active;
  store::Relaxed<Activity> activity;

 private:
  Clients& list_;
  Descriptor socket_;
};

// The open connections of all workers. Thread-safe.
class Clients {
 public:
  struct Description {
    int socket;
    std::string address;
    std::string listen_address;
    Activity activity;
    store::Tick last_active;
  };

  [[nodiscard]] std::unique_ptr<Client> add(Descriptor socket, Encryption encryption,
                                            store::Tick now);
  [[nodiscard]] std::size_t size() const;
  // The one with the lowest socket number above `socket`.
  [[nodiscard]] std::optional<Description> next_after(int socket) const;

 private:
  friend class Client;

  mutable std::mutex mutex_;
  std::map<int, const Client*> by_socket_;
};

}  // namespace cuckood::server
