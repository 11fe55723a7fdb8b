#include "server/app/serve.hpp"

#include <sys/signalfd.h>

#include <boost/asio/posix/stream_descriptor.hpp>
#include <csignal>

#include "server/app/ceiling_watch.hpp"
#include "server/app/succession.hpp"

namespace cuckood::server {
namespace {

namespace asio = boost::asio;

constexpr std::array kStopSignals{SIGTERM, SIGINT, SIGUSR1};

sigset_t stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : kStopSignals) sigaddset(&signals, signal);
  return signals;
}

sigset_t all_our_signals() {
  sigset_t signals = stop_signals();
  sigaddset(&signals, SIGHUP);
  return signals;
}

// A signal is taken only when it is acted on, so one that comes as the loop ends stays pending.
void on_each_signal(asio::posix::stream_descriptor& signals, const std::function<void(int)>& act) {
  signals.async_wait(asio::posix::descriptor_base::wait_read, [&signals, act](auto error) {
    if (error) return;
    signalfd_siginfo signal{};
    if (read(signals.native_handle(), &signal, sizeof signal) > 0)
      act(static_cast<int>(signal.ssi_signo));
    on_each_signal(signals, act);
  });
}

}  // namespace

void block_signals() {
  const sigset_t signals = all_our_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

bool is_stop_signal_held_back() {
  sigset_t pending;
  sigpending(&pending);
  return std::ranges::any_of(kStopSignals,
                             [&](int each) { return sigismember(&pending, each) == 1; });
}

void await_stop_signal() {
  const sigset_t signals = stop_signals();
  int signal = 0;
  sigwait(&signals, &signal);
}

Ending serve(Service& service, Premises& premises) {
  asio::io_context io{1};
  const sigset_t wanted = all_our_signals();
  asio::posix::stream_descriptor signals{io, signalfd(-1, &wanted, SFD_NONBLOCK | SFD_CLOEXEC)};

  Succession succession{io, service, premises};
  on_each_signal(signals, [&](int signal) {
    if (signal != SIGHUP) return succession.stop();
    service.credentials.reload();
  });
  const CeilingWatch ceiling{io, service.memory, succession.workers(), premises.memory_limit_files};

  io.run();
  if (succession.ending() == Ending::kStopped) log(Level::kInfo, "stopping");
  return succession.ending();
}

}  // namespace cuckood::server
