#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "server/config/values.hpp"
#include "server/os/descriptor.hpp"
#include "server/service/access.hpp"
#include "store/base/clock.hpp"
#include "store/base/relaxed.hpp"

namespace cuckood::server {

class Clients;

// What a socket is waiting for.
enum class Activity : std::uint8_t { kRequest, kRestOfValue, kClientToRead, kConnection };

// An accepted socket, listed in Clients for as long as it is open.
class Client {
 public:
  // The socket's peer is the client, unless `known_address` says who is.
  Client(Clients& list, Descriptor socket, ListenerKind of_listener, store::Tick now,
         std::string known_address = {})
      : kind{of_listener},
        address{known_address.empty() ? peer_address(socket.get()) : std::move(known_address)},
        last_active{now},
        list_{list},
        socket_{std::move(socket)} {}
  ~Client();

  [[nodiscard]] int socket() const { return number_; }
  // Takes the client off the list, and leaves its socket open.
  [[nodiscard]] static Descriptor unwrap(std::unique_ptr<Client> client) {
    return std::move(client->socket_);
  }
  // Since when it has had to log in, or nothing if it need not.
  [[nodiscard]] std::optional<store::Tick> stranger_since() const { return stranger_since_; }
  void set_stranger_since(std::optional<store::Tick> tick);

  // Empty unless it has logged in. Only its worker may call these.
  [[nodiscard]] const std::string& user() const { return user_; }
  void set_user(std::string_view name);
  // The same, unless the user's connections would leave too few of `limit` to others.
  [[nodiscard]] bool try_set_user(std::string_view name, const Access& access, std::size_t limit);
  [[nodiscard]] const Rights& rights() const { return rights_.get(); }
  [[nodiscard]] std::uint64_t rights_version() const { return rights_.version(); }
  // For the start of each turn, and after a login.
  void update_rights(const Access& access) { rights_.update(access, user_); }

  const ListenerKind kind;
  const std::string address;       // Asked for at once, since a reset would lose it.
  bool is_at_old_address = false;  // It talks to a server that has moved here, which relays it.
  // Written by the connection's worker.
  store::Relaxed<store::Tick> last_active;
  store::Relaxed<Activity> activity;
  struct Traffic {
    store::Relaxed<std::uint64_t> requests, bytes_read, bytes_written;
  } traffic;

 private:
  void count_user(int change);

  Clients& list_;
  Descriptor socket_;
  const int number_ = socket_.get();
  std::optional<store::Tick> stranger_since_;
  std::string user_;  // Written under the list's lock.
  CachedRights rights_;
};

// The open connections of all workers, and the listeners. Thread-safe.
class Clients {
 public:
  // How far connections may pass their limit while those that make room for them close.
  static constexpr std::size_t kMaxLeaving = 16;

  struct Description {
    int socket;
    std::string address;
    std::string listen_address;  // Empty for a listener.
    Activity activity;
    store::Tick last_active;
    Client::Traffic traffic;
    std::string user;
  };

  [[nodiscard]] std::unique_ptr<Client> add(Descriptor socket, ListenerKind kind, store::Tick now,
                                            std::string address = {});
  void add_listener(int socket, store::Tick now);
  // Not counting listeners.
  [[nodiscard]] std::size_t size() const;
  // The one with the lowest socket number above `socket`.
  [[nodiscard]] std::optional<Description> next_after(int socket) const;
  // Hangs up on the client that has gone longest without logging in, if it has had time to.
  [[nodiscard]] bool dismiss_a_stranger(store::Tick now);

 private:
  friend class Client;

  mutable std::mutex mutex_;
  std::map<int, const Client*> by_socket_;
  std::map<int, Description> listeners_;
  Access::Connections by_user_;
  std::set<std::pair<store::Tick, int>> strangers_;  // Since when, and the socket.
};

}  // namespace cuckood::server
