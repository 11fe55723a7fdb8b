#include "server/app/serve.hpp"

#include <boost/asio/signal_set.hpp>
#include <csignal>

#include "server/app/ceiling_watch.hpp"
#include "server/app/succession.hpp"

namespace cuckood::server {
namespace {

namespace asio = boost::asio;

constexpr std::array kStopSignals{SIGTERM, SIGINT, SIGUSR1};

sigset_t stop_signal_set() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : kStopSignals) sigaddset(&signals, signal);
  return signals;
}

void mask_signals(int how) {
  sigset_t signals = stop_signal_set();
  sigaddset(&signals, SIGHUP);
  pthread_sigmask(how, &signals, nullptr);
}

void on_each(asio::signal_set& signals, const std::function<void()>& act) {
  signals.async_wait([&signals, act](auto, int) {
    act();
    on_each(signals, act);
  });
}

// A signal may have been caught just before the loop was stopped, and would otherwise be lost.
void run_ready_handlers(asio::io_context& io) {
  constexpr int kMostHandlers = 64;
  for (int count = 0; count < kMostHandlers; ++count) {
    io.restart();
    if (io.poll_one() == 0) return;
  }
}

}  // namespace

void block_signals() { mask_signals(SIG_BLOCK); }

bool is_stop_signal_held_back() {
  sigset_t pending;
  sigpending(&pending);
  return std::ranges::any_of(kStopSignals,
                             [&](int each) { return sigismember(&pending, each) == 1; });
}

void await_stop_signal() {
  const sigset_t signals = stop_signal_set();
  int signal = 0;
  sigwait(&signals, &signal);
}

Ending serve(Service& service, Premises& premises) {
  asio::io_context io{1};
  asio::signal_set stop_signals{io};
  for (const int signal : kStopSignals) stop_signals.add(signal);
  asio::signal_set reload_signal{io, SIGHUP};

  Succession succession{io, service, premises};
  bool has_ended = false;
  on_each(stop_signals, [&] {
    if (!has_ended) return succession.stop();
    pthread_kill(pthread_self(), SIGINT);  // It is blocked by now, so await_stop_signal() gets it.
  });
  on_each(reload_signal, [&] { service.credentials.reload(); });
  const CeilingWatch ceiling{io, service.memory, succession.workers(), premises.memory_limit_files};

  // The threads above keep the mask, so that signals never interrupt a worker.
  mask_signals(SIG_UNBLOCK);
  io.run();
  mask_signals(SIG_BLOCK);
  has_ended = true;
  const Ending ending = succession.ending();
  if (ending == Ending::kStopped) log(Level::kInfo, "stopping");
  if (ending == Ending::kLostSuccessorAndWaits) run_ready_handlers(io);
  return ending;
}

}  // namespace cuckood::server
