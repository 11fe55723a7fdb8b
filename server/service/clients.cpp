#include "server/service/clients.hpp"

#include <sys/socket.h>

namespace cuckood::server {

void Client::set_stranger_since(std::optional<store::Tick> tick) {
  const std::scoped_lock lock{list_.mutex_};
  if (stranger_since_) list_.strangers_.erase({*stranger_since_, socket()});
  if (tick) list_.strangers_.emplace(*tick, socket());
  stranger_since_ = tick;
}

void Client::count_user(int change) {
  if (user_.empty()) return;
  list_.by_user_[user_] += change;
  if (list_.by_user_[user_] == 0) list_.by_user_.erase(user_);
}

void Client::set_user(std::string_view name) {
  const std::scoped_lock lock{list_.mutex_};
  count_user(-1);
  user_ = name;
  count_user(1);
  rights_.expire();
}

bool Client::try_set_user(std::string_view name, const Access& access, std::size_t limit) {
  set_user("");
  const std::scoped_lock lock{list_.mutex_};
  if (!access.has_room_for(name, list_.by_user_, limit)) return false;
  user_ = name;
  count_user(1);
  return true;
}

Client::~Client() {
  const std::scoped_lock lock{list_.mutex_};
  count_user(-1);
  list_.by_socket_.erase(socket());
  if (stranger_since_) list_.strangers_.erase({*stranger_since_, socket()});
}

std::unique_ptr<Client> Clients::add(Descriptor socket, ListenerKind kind, store::Tick now,
                                     std::string address) {
  auto client = std::make_unique<Client>(*this, std::move(socket), kind, now, std::move(address));
  const std::scoped_lock lock{mutex_};
  by_socket_.emplace(client->socket(), client.get());
  return client;
}

void Clients::add_listener(int socket, store::Tick now) {
  const std::scoped_lock lock{mutex_};
  listeners_.emplace(socket,
                     Description{socket, local_address(socket), "", Activity::kConnection, now});
}

bool Clients::dismiss_a_stranger(store::Tick now) {
  const std::scoped_lock lock{mutex_};
  if (strangers_.empty() || strangers_.begin()->first + 1 >= now) return false;
  // The socket is still open while it is listed. Its worker sees the end of the input, and closes
  // it.
  shutdown(strangers_.extract(strangers_.begin()).value().second, SHUT_RDWR);
  return true;
}

std::size_t Clients::size() const {
  const std::scoped_lock lock{mutex_};
  return by_socket_.size();
}

std::optional<Clients::Description> Clients::next_after(int socket) const {
  const std::scoped_lock lock{mutex_};
  const auto found = by_socket_.upper_bound(socket);
  const auto listener = listeners_.upper_bound(socket);
  if (listener != listeners_.end() && (found == by_socket_.end() || listener->first < found->first))
    return listener->second;
  if (found == by_socket_.end()) return std::nullopt;
  const auto [number, client] = *found;
  return Description{number,           client->address,     local_address(number),
                     client->activity, client->last_active, client->traffic,
                     client->user()};
}

}  // namespace cuckood::server
