#include "server/app/entrances.hpp"

#include <cstring>

#include "protocol/reply.hpp"
#include "server/net/metrics_endpoint.hpp"
#include "server/os/log.hpp"

namespace cuckood::server {
namespace {

// Clients that never log in must not keep out those that will.
bool make_room(Service& service) {
  const std::size_t open = service.clients.size();
  const std::size_t limit = service.options.max_connections;
  if (open < limit) return true;
  if (open >= limit + Clients::kMaxLeaving ||
      !service.clients.dismiss_a_stranger(service.clock.read().tick))
    return false;
  ++service.acceptor_counts()["login_kicks"];
  return true;
}

// A handover is how one would raise the limit, so a successor may pass it. It leaves the clients at
// its first turn, and the reception has a limit of its own.
bool is_successor(const Descriptor& socket) {
  std::array<char, protocol::kSuccessorsGreeting.size()> first{};
  recv(socket.get(), first.data(), first.size(), MSG_PEEK);
  return std::string_view{first.data(), first.size()} == protocol::kSuccessorsGreeting;
}

void note_accepting(Service& service, int error) {
  if (!service.is_accepting.exchange(error == 0) || error == 0) return;
  log(Level::kWarning, "cannot accept connections for now: {}", std::strerror(error));
  ++service.acceptor_counts()["listen_disabled_num"];
}

}  // namespace

Entrances::Entrances(boost::asio::io_context& io, Service& service, Workers& workers,
                     const Premises& premises)
    : service_{service}, workers_{workers}, premises_{premises} {
  for (const auto& [socket, kind] : premises.listeners) {
    service.clients.add_listener(socket.get(), service.clock.read().tick);
    const auto admit_here = [this, own = kind](Descriptor accepted, bool can_stay) {
      admit(std::move(accepted), can_stay, own);
    };
    acceptors_.emplace_back(io, socket, 64, admit_here,
                            std::bind_front(note_accepting, std::ref(service)));
  }
  resume();
}

void Entrances::pause_clients() {
  for (Acceptor& acceptor : acceptors_) acceptor.pause();
}

void Entrances::resume() {
  for (Acceptor& acceptor : acceptors_) acceptor.resume();
  if (!premises_.metrics_listeners.empty() && !metrics_.joinable())
    metrics_ = serve_metrics(service_, workers_, premises_.metrics_listeners);
}

void Entrances::admit(Descriptor socket, bool can_stay, ListenerKind kind) {
  ThreadCounts& counts = service_.acceptor_counts();
  // The kernel may take this much of a client's bytes before we read any.
  constexpr std::size_t kNewSocketBytes = 128 * 1024;
  service_.memory.spend(kNewSocketBytes);
  const std::string_view limit_reached = !can_stay ? "open files"
                                         : !service_.memory.has_room_for_a_connection()
                                             ? "the container's memory"
                                         : !make_room(service_) ? "connections, -c,"
                                                                : "";
  if (!limit_reached.empty() && !(can_stay && is_successor(socket))) {
    ++counts["rejected_connections"];
    log(Level::kVerbose, "refused a connection: the limit on {} is reached", limit_reached);
    const std::string_view refusal = protocol::kTooManyConnections;
    send(socket.get(), refusal.data(), refusal.size(), MSG_NOSIGNAL);
    return;
  }
  ++counts["total_connections"];
  workers_.adopt(Traveller::of(
      service_.store, service_.clients.add(std::move(socket), kind, service_.clock.read().tick)));
}

}  // namespace cuckood::server
