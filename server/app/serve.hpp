#pragma once

#include <vector>

#include "server/handover/reception.hpp"
#include "server/handover/sides.hpp"
#include "server/net/listen.hpp"
#include "server/os/process.hpp"

namespace cuckood::server {

// What the process has opened in order to serve.
struct Premises {
  std::vector<ListeningSocket> listeners;
  std::vector<ListeningSocket> metrics_listeners;
  std::vector<std::filesystem::path> memory_limit_files;
  Door door;
  std::string handover_key;
  // As full_path() has them.
  std::string unix_socket_path;
  std::string snapshot_path;
  std::optional<DiskFiles> disk;
  std::optional<PidFile> pid_file;
  std::unique_ptr<TakingOver> taking_over;  // While the old server is there.
  bool has_passed_unix_socket = false;
};

enum class Ending : std::uint8_t {
  kStopped,
  kLostSuccessor,          // It must not serve again.
  kLostSuccessorAndWaits,  // Nor must it be started again, so it waits to be told to stop.
};

// Starts the workers, and hands them the connections that come to the listeners. Returns after
// SIGTERM, SIGINT, SIGUSR1 or the shutdown command, once the replies owed have been sent, or when a
// successor has taken its place. SIGHUP reloads the users and the certificates.
Ending serve(Service& service, Premises& premises);

// For good, and before any thread is started: they wait until serve() reads them, and never
// interrupt a worker.
void block_signals();
[[nodiscard]] bool is_stop_signal_held_back();
void await_stop_signal();

}  // namespace cuckood::server
