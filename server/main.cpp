#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <random>

#include "server/app/serve.hpp"
#include "server/app/snapshot_file.hpp"
#include "server/net/listen.hpp"
#include "server/net/metrics_endpoint.hpp"
#include "server/os/log.hpp"
#include "server/os/process.hpp"
#include "server/os/system_call_filter.hpp"
#include "server/security/tls_context.hpp"

namespace cuckood::server {
namespace {

std::uint64_t secret_seed() {
  std::random_device entropy;
  return std::uniform_int_distribution<std::uint64_t>{}(entropy);
}

// Returns how many connections the limit on open files allows.
std::size_t make_room_for_connections(const Options& options) {
  // Each event loop has a few descriptors, and so do the log and the listeners.
  const std::size_t own_files = 32 + 4 * options.threads + kMaxMetricsConnections +
                                Clients::kMaxLeaving +
                                (options.flash ? options.flash->files.size() : 0);
  const std::size_t limit = raise_file_limit(options.max_connections + own_files);
  if (limit >= options.max_connections + own_files) return options.max_connections;
  const std::size_t allowed =
      std::min(options.max_connections, std::max(limit - std::min(limit, own_files), limit / 4));
  log(Level::kWarning, "-c {} is more than the limit of {} open files allows; using -c {}",
      options.max_connections, limit, allowed);
  return allowed;
}

// What flash files on a tmpfs may take. A quarter stays for the cache, if it wants that much.
std::uint64_t memory_for_files(const Options& options) {
  const auto ceiling = options.cgroup.memory.limit;
  if (!ceiling) return UINT64_MAX;
  const std::uint64_t kept = kProcessOverheadBytes + std::min(options.memory_bytes, *ceiling / 4);
  return *ceiling - std::min(*ceiling, kept);
}

void warn_of_tls_mistakes(const Service& service) {
  const Options& options = service.options;
  if (!options.tls) return;
  const TlsOptions& tls = *options.tls;
  const auto checks_clients = [&](const ListenAddress& address) {
    return tls.verify_mode_for(address.kind.encryption) != 0;
  };
  if (!options.unix_socket.empty()) {
    log(Level::kWarning, "-Z does nothing here: as in memcached, a Unix socket has no TLS");
  } else if (!tls.ca_file.empty() && std::ranges::none_of(options.listen, checks_clients)) {
    log(Level::kWarning, "ssl_ca_cert checks nobody without ssl_verify_mode or an mtls: listener");
  }
  if (service.credentials.tls()->expiry_unix_seconds() < service.clock.read().unix_seconds) {
    log(Level::kWarning, "the certificate in ssl_chain_cert has expired");
  }
}

void use_disk(store::Store& store, DiskFiles& disk, const Options& options) {
  store.use_disk(disk, options.flash_config());
  if (const auto sizes = store.disk_sizes(); sizes->most_index_bytes < options.memory_bytes / 4) {
    log(Level::kWarning,
        "-m {} with items up to {} KB leaves room to index only about {} items on disk; raise -m "
        "or lower -I",
        options.memory_bytes / kMebibyte, options.max_item_bytes / 1024, sizes->most_items);
  }
}

std::string addresses_of(const std::vector<ListeningSocket>& listeners, const Options& options) {
  std::vector<std::string> addresses;
  addresses.reserve(listeners.size());
  for (const auto& [socket, kind] : listeners) {
    std::string& address = addresses.emplace_back(local_address(socket.get()));
    if (kind.encryption == Encryption::kNone) continue;
    address += options.tls->verify_mode_for(kind.encryption) >= 2 ? " (mutual TLS)" : " (TLS)";
  }
  return fmt::to_string(fmt::join(addresses, " and "));
}

void announce(const Service& service, const std::vector<ListeningSocket>& listeners) {
  const Options& options = service.options;
  log(Level::kInfo,
      "cuckood {} listening on {} with {} MB of memory, items up to {} KB, {} connections, "
      "{} threads, {} shards, max-kicks {}, {}",
      kVersion, addresses_of(listeners, options), service.store.limit_bytes() / kMebibyte,
      options.max_item_bytes / 1024, options.max_connections, options.threads, options.shards,
      options.max_kicks, options.needs_login() ? "login required" : "no login");
  for (const std::string& warning : options.warnings()) write_log(Level::kWarning, warning);
  if (options.ignored.empty()) return;
  log(Level::kInfo, "ignoring {}, which would have no effect here",
      fmt::join(options.ignored, ", "));
}

void run(Options given) {
  set_verbosity(given.verbosity);
  if (!given.tls) share_heaps_between_threads();  // OpenSSL allocates for every record.
  return_large_blocks_when_freed();
  fit_address_space_limit();
  given.max_connections = make_room_for_connections(given);
  const store::SystemClock clock;
  MemoryCgroup cgroup;
  Service service{std::move(given), clock, secret_seed()};
  const Options& options = service.options;

  block_signals();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  // Root may be needed for the file limit and for low ports, but must not own our files.
  std::vector<ListeningSocket> listeners = listen_on_tcp(options.listen, options.backlog);
  std::vector<ListeningSocket> metrics_listeners =
      listen_on_tcp(options.metrics_listen, options.backlog);
  for (const ListeningSocket& listener : listeners) {
    if (options.socket_mark == 0 || set_mark(listener, options.socket_mark)) continue;
    log(Level::kWarning, "cannot apply -o sock_cookie_id: {}", std::strerror(errno));
  }
  become_user(options.user);
  publish_ports(listeners);
  // This waits for a server that is still saving, which is also about to remove the files below.
  std::optional<SnapshotFile> snapshot;
  if (!options.snapshot_file.empty()) snapshot.emplace(options.snapshot_file);
  if (!options.unix_socket.empty()) {
    listeners.push_back(
        {listen_on_unix_socket(options.unix_socket, options.unix_mask, options.backlog)});
  }
  std::optional<PidFile> pid_file;
  if (!options.pid_file.empty()) pid_file.emplace(options.pid_file);

  // Only now that nothing else can stop the start, since these two use up what was saved.
  std::optional<DiskFiles> disk;
  if (options.flash)
    use_disk(service.store, disk.emplace(options.flash->files, memory_for_files(options)), options);
  const unsigned features = (options.compresses ? 1 : 0) + (options.flash ? 1 : 0);
  service.store.charge(static_cast<std::ptrdiff_t>(
      bytes_past_overhead(options.memory_bytes, options.threads, features)));

  service.memory.stay_within([&cgroup] { return cgroup.read(); });
  if (snapshot) snapshot->load_and_remove(service.store, service.memory);
  service.memory.follow();
  announce(service, listeners);
  if (!metrics_listeners.empty()) {
    log(Level::kInfo, "serving /metrics and /healthz on {}",
        addresses_of(metrics_listeners, options));
  }
  if (disk)
    log(Level::kInfo, "keeping evicted items in {} MB on disk",
        (disk->size() + kMebibyte / 2) / kMebibyte);
  warn_of_tls_mistakes(service);
  const bool is_daemon = options.daemonizes && !options.stays_in_foreground;
  if (is_daemon) daemonize(options.verbosity != 0);
  if (pid_file) pid_file->write_own_pid();
  if (options.drops_privileges)
    filter_system_calls({.creates_files = snapshot.has_value(), .logs_to_syslog = is_daemon});
  store::BackgroundThreads maintenance{service.store.jobs()};
  serve(service, std::move(listeners), std::move(metrics_listeners), cgroup.limit_files());
  if (!options.unix_socket.empty()) unlink(options.unix_socket.c_str());
  maintenance.stop();
  if (snapshot) snapshot->save(service.store);
}

}  // namespace
}  // namespace cuckood::server

int main(int argc, char** argv) {
  using namespace cuckood::server;
  try {
    fill_standard_streams();
    start_log();
    if (auto options = parse_options({argv, argv + argc})) run(std::move(*options));
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    write_log(Level::kError, error.what());
    return EXIT_FAILURE;
  }
}
