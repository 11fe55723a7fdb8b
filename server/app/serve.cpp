#include "server/app/serve.hpp"

#include <boost/asio/signal_set.hpp>
#include <csignal>
#include <cstring>
#include <list>

#include "protocol/reply.hpp"
#include "server/app/ceiling_watch.hpp"
#include "server/net/acceptor.hpp"
#include "server/net/metrics_endpoint.hpp"
#include "server/os/log.hpp"

namespace cuckood::server {
namespace {

namespace asio = boost::asio;

constexpr std::array kStopSignals{SIGTERM, SIGINT, SIGUSR1};

void mask_signals(int how) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : kStopSignals) sigaddset(&signals, signal);
  sigaddset(&signals, SIGHUP);
  pthread_sigmask(how, &signals, nullptr);
}

void reload_on(asio::signal_set& signals, Credentials& credentials) {
  signals.async_wait([&](auto, int) {
    credentials.reload();
    reload_on(signals, credentials);
  });
}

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

void admit(Descriptor socket, bool can_stay, ListenerKind kind, Service& service,
           Workers& workers) {
  ThreadCounts& counts = service.acceptor_counts();
  // The kernel may take this much of a client's bytes before we read any.
  constexpr std::size_t kNewSocketBytes = 128 * 1024;
  service.memory.spend(kNewSocketBytes);
  const std::string_view limit_reached = !can_stay ? "open files"
                                         : !service.memory.has_room_for_a_connection()
                                             ? "the container's memory"
                                         : !make_room(service) ? "connections, -c,"
                                                               : "";
  if (!limit_reached.empty()) {
    ++counts["rejected_connections"];
    log(Level::kVerbose, "refused a connection: the limit on {} is reached", limit_reached);
    const std::string_view refusal = protocol::kTooManyConnections;
    send(socket.get(), refusal.data(), refusal.size(), MSG_NOSIGNAL);
    return;
  }
  ++counts["total_connections"];
  workers.adopt(service.clients.add(std::move(socket), kind, service.clock.read().tick));
}

void note_accepting(Service& service, int error) {
  if (!service.is_accepting.exchange(error == 0) || error == 0) return;
  log(Level::kWarning, "cannot accept connections for now: {}", std::strerror(error));
  ++service.acceptor_counts()["listen_disabled_num"];
}

}  // namespace

void block_signals() { mask_signals(SIG_BLOCK); }

void serve(Service& service, std::vector<ListeningSocket> listeners,
           std::vector<ListeningSocket> metrics_listeners,
           const std::vector<std::filesystem::path>& memory_limit_files) {
  asio::io_context io{1};
  service.request_shutdown = [&io] { io.stop(); };
  asio::signal_set stop_signals{io};
  for (const int signal : kStopSignals) stop_signals.add(signal);
  stop_signals.async_wait([&io](auto, int) { io.stop(); });
  asio::signal_set reload_signal{io, SIGHUP};
  reload_on(reload_signal, service.credentials);

  Workers workers{service};
  const CeilingWatch ceiling{io, service.memory, workers, memory_limit_files};
  std::jthread metrics;
  if (!metrics_listeners.empty())
    metrics = serve_metrics(service, workers, std::move(metrics_listeners));
  std::list<Acceptor> acceptors;
  for (ListeningSocket& listener : listeners) {
    service.clients.add_listener(listener.socket.get(), service.clock.read().tick);
    const auto admit_here = [&](Descriptor socket, bool can_stay) {
      admit(std::move(socket), can_stay, listener.kind, service, workers);
    };
    acceptors.emplace_back(io, std::move(listener.socket), 64, admit_here,
                           std::bind_front(note_accepting, std::ref(service)));
  }

  // The threads above keep the mask, so that signals never interrupt a worker.
  mask_signals(SIG_UNBLOCK);
  io.run();
  mask_signals(SIG_BLOCK);
  log(Level::kInfo, "stopping");
}

}  // namespace cuckood::server
