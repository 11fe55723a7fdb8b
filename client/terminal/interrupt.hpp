#pragma once

#include <atomic>
#include <csignal>

namespace cuckood::client {

inline std::atomic<bool> interrupted{false};

// From now on the first SIGINT, SIGTERM or SIGQUIT only sets that, and a second ends the program.
inline void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGQUIT}) ::sigaction(signal, &action, nullptr);
}

}  // namespace cuckood::client
