#include "server/service/clients.hpp"

namespace cuckood::server {

Client::~Client() {
  const std::scoped_lock lock{list_.mutex_};
  list_.by_socket_.erase(socket());
}

std::unique_ptr<Client> Clients::add(Descriptor socket, Encryption encryption, store::Tick now) {
  auto client = std::make_unique<Client>(*this, std::move(socket), encryption, now);
  const std::scoped_lock lock{mutex_};
  by_socket_.emplace(client->socket(), client.get());
  return client;
}

std::size_t Clients::size() const {
  const std::scoped_lock lock{mutex_};
  return by_socket_.size();
}

std::optional<Clients::Description> Clients::next_after(int socket) const {
  const std::scoped_lock lock{mutex_};
  const auto found = by_socket_.upper_bound(socket);
  if (found == by_socket_.end()) return std::nullopt;
  const auto [number, client] = *found;
  return Description{number, peer_address(number), local_address(number), client->activity,
                     client->last_active};
}

}  // namespace cuckood::server
