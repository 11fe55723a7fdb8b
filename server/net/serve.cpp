#include "server/net/serve.hpp"

#include <sys/socket.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <csignal>
#include <cstring>
#include <list>

#include "protocol/reply.hpp"
#include "server/log.hpp"
#include "server/net/worker.hpp"
#include "store/upkeep_thread.hpp"

namespace cuckood::server {
namespace {

namespace asio = boost::asio;

constexpr std::array kStopSignals{SIGTERM, SIGINT, SIGUSR1};
constexpr std::size_t kAcceptsPerTurn = 64;
constexpr std::chrono::milliseconds kAcceptPause{100};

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

class Workers {
 public:
  explicit Workers(Service& service) {
    for (std::size_t number = 0; number < service.options.threads; ++number) {
      workers_.push_back(std::make_unique<Worker>(service, number));
    }
  }
  ~Workers() {  // NOLINT(bugprone-exception-escape): with no memory even to stop them, we abort.
    for (const auto& worker : workers_) worker->drain();
  }

  void adopt(std::unique_ptr<Client> client) {
    workers_[adopted_++ % workers_.size()]->adopt(std::move(client));
  }

 private:
  std::vector<std::unique_ptr<Worker>> workers_;
  std::size_t adopted_ = 0;
};

class Acceptor {
 public:
  Acceptor(asio::io_context& io, ListeningSocket listener, Service& service, Workers& workers)
      : listener_{io, listener.socket.release()},
        encryption_{listener.encryption},
        pause_{io},
        service_{service},
        workers_{workers} {
    await_clients();
  }

 private:
  void await_clients() {
    listener_.async_wait(asio::posix::stream_descriptor::wait_read,
                         [this](auto) { accept_some(); });
  }

  void accept_some() {
    for (std::size_t accepted = 0; accepted < kAcceptsPerTurn; ++accepted) {
      Descriptor socket{
          accept4(listener_.native_handle(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
      if (socket.get() >= 0) {
        admit(std::move(socket));
      } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
        return pause();
      } else if (errno == EAGAIN) {
        service_.is_accepting = true;
        break;
      }
    }
    await_clients();
  }

  void admit(Descriptor socket) {
    Counters& counters = service_.acceptor_counters();
    if (service_.clients.size() >= service_.options.max_connections) {
      ++counters[Count::kRejectedConnections];
      log(Level::kVerbose, "refused a connection: -c {} are open",
          service_.options.max_connections);
      const std::string_view refusal = protocol::kTooManyConnections;
      send(socket.get(), refusal.data(), refusal.size(), MSG_NOSIGNAL);
      return;
    }
    ++counters[Count::kConnections];
    workers_.adopt(
        service_.clients.add(std::move(socket), encryption_, service_.clock.read().tick));
  }

  // The listener stays readable, so waiting on it would spin.
  void pause() {
    if (service_.is_accepting.exchange(false)) {
      log(Level::kWarning, "cannot accept connections for now: {}", std::strerror(errno));
      ++service_.acceptor_counters()[Count::kAcceptPauses];
    }
    pause_.expires_after(kAcceptPause);
    pause_.async_wait([this](auto) { accept_some(); });
  }

  asio::posix::stream_descriptor listener_;
  const Encryption encryption_;
  asio::steady_timer pause_;
  Service& service_;
  Workers& workers_;
};

}  // namespace

void block_signals() { mask_signals(SIG_BLOCK); }

void serve(Service& service, std::vector<ListeningSocket> listeners) {
  asio::io_context io{1};
  service.request_shutdown = [&io] { io.stop(); };
  asio::signal_set stop_signals{io};
  for (const int signal : kStopSignals) stop_signals.add(signal);
  stop_signals.async_wait([&io](auto, int) { io.stop(); });
  asio::signal_set reload_signal{io, SIGHUP};
  reload_on(reload_signal, service.credentials);

  const store::UpkeepThread upkeep{service.store};
  Workers workers{service};
  std::list<Acceptor> acceptors;
  for (ListeningSocket& listener : listeners)
    acceptors.emplace_back(io, std::move(listener), service, workers);

  // The threads above keep the mask, so that signals never interrupt a worker.
  mask_signals(SIG_UNBLOCK);
  io.run();
  mask_signals(SIG_BLOCK);
  log(Level::kInfo, "stopping");
}

}  // namespace cuckood::server
