#include <fmt/format.h>

#include <csignal>
#include <cstdlib>
#include <random>

#include "server/log.hpp"
#include "server/net/listen.hpp"
#include "server/net/serve.hpp"
#include "server/process.hpp"
#include "server/version.hpp"

namespace cuckood::server {
namespace {

std::uint64_t secret_seed() {
  std::random_device entropy;
  return std::uniform_int_distribution<std::uint64_t>{}(entropy);
}

void make_room_for_connections(const Options& options) {
  // Each event loop has a few descriptors, and so do the log and the listeners.
  const std::size_t own_files = 32 + 4 * options.threads;
  const std::size_t limit = raise_file_limit(options.max_connections + own_files);
  if (limit >= options.max_connections + own_files) return;
  log(Level::kWarning, "-c {} is more than the limit of {} open files allows",
      options.max_connections, limit);
}

void announce(const Options& options, const std::vector<Descriptor>& listeners) {
  std::vector<std::string> addresses;
  for (const Descriptor& listener : listeners) addresses.push_back(local_address(listener.get()));
  log(Level::kInfo,
      "cuckood {} listening on {} with {} MB of memory, items up to {} KB, {} connections, "
      "{} threads, {} shards, max-kicks {}",
      kVersion, fmt::join(addresses, " and "), options.store.memory_bytes / kMebibyte,
      options.max_item_bytes / 1024, options.max_connections, options.threads, options.store.shards,
      options.store.max_kicks);
  if (options.ignored.empty()) return;
  log(Level::kInfo, "ignoring {}, which only memcached has a use for",
      fmt::join(options.ignored, ", "));
}

void run(Options given) {
  set_verbosity(given.verbosity);
  given.store.seed = secret_seed();
  const store::SystemClock clock;
  Service service{std::move(given), clock};
  const Options& options = service.options;

  block_stop_signals();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGHUP, SIG_IGN);

  // Root may be needed for the file limit and for low ports, but must not own our files.
  make_room_for_connections(options);
  std::vector<Descriptor> listeners = listen_on_tcp(options.listen, options.backlog);
  become_user(options.user);
  if (!options.unix_socket.empty()) {
    listeners.push_back(
        listen_on_unix_socket(options.unix_socket, options.unix_mask, options.backlog));
  }
  std::optional<PidFile> pid_file;
  if (!options.pid_file.empty()) pid_file.emplace(options.pid_file);

  announce(options, listeners);
  if (options.daemonizes) daemonize(options.verbosity != 0);
  if (pid_file) pid_file->write_own_pid();
  serve(service, std::move(listeners));
  if (!options.unix_socket.empty()) unlink(options.unix_socket.c_str());
}

}  // namespace
}  // namespace cuckood::server

int main(int argc, char** argv) {
  using namespace cuckood::server;
  try {
    start_log();
    if (auto options = parse_options({argv + 1, argv + argc})) run(std::move(*options));
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    write_log(Level::kError, error.what());
    return EXIT_FAILURE;
  }
}
