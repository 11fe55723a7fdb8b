#include "server/app/run.hpp"

#include <csignal>
#include <cstring>

#include "server/app/announce.hpp"
#include "server/app/moving_in.hpp"
#include "server/app/snapshot_file.hpp"
#include "server/net/metrics_endpoint.hpp"
#include "server/os/system_call_filter.hpp"

namespace cuckood::server {
namespace {

// Each event loop has a few descriptors, and so do the log, the listeners and a handover.
std::size_t own_files(const Options& options) {
  return 40 + 5 * options.threads + kMaxMetricsConnections + Clients::kMaxLeaving +
         (options.flash ? options.flash->files.size() : 0);
}

// Returns how many connections the limit on open files allows.
std::size_t make_room_for_connections(const Options& options) {
  const std::size_t own = own_files(options);
  const std::size_t limit = raise_file_limit(options.max_connections + own);
  if (limit >= options.max_connections + own) return options.max_connections;
  const std::size_t allowed =
      std::min(options.max_connections, std::max(limit - std::min(limit, own), limit / 4));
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

void use_disk(store::Store& store, DiskFiles& disk, const Options& options,
              unsigned fingerprint_bits) {
  store::FlashConfig config = options.flash_config();
  config.fingerprint_bits = fingerprint_bits;
  store.use_disk(disk, config);
  if (const auto sizes = store.disk_sizes(); sizes->most_index_bytes < options.memory_bytes / 4) {
    log(Level::kWarning,
        "-m {} with items up to {} KB leaves room to index only about {} items on disk; raise -m "
        "or lower -I",
        options.memory_bytes / kMebibyte, options.max_item_bytes / 1024, sizes->most_items);
  }
}

// One run of the server, from its first socket to its snapshot.
class Run {
 public:
  Run(Options options, std::string key, std::optional<Predecessor> old, std::uint64_t seed)
      : old_{std::move(old)},
        // Times of access carry over only if the clock reaches as far back as the old one.
        clock_{old_ ? std::clamp<store::Tick>(old_->offer.numbers.tick, 1, kLatestFirstTick) : 1},
        service_{std::move(options), clock_, seed} {
    premises_.handover_key = std::move(key);
    premises_.unix_socket_path = full_path(options_.unix_socket);
    premises_.snapshot_path = full_path(options_.snapshot_file);
  }

  Ending operator()(const RunHooks& hooks) {
    // Root may be needed for low ports, but must not own our files.
    open_ports();
    prepare_move();
    become_user(options_.user);
    open_files();
    // Only now that little else can stop the start, since this uses up what was saved.
    fill_store(hooks);
    go_into_service();
    std::jthread companion = hooks.before_serving(service_);

    store::BackgroundThreads maintenance{service_.store.jobs()};
    const Ending ending = serve(service_, premises_);
    maintenance.stop();
    companion = {};
    leave();
    return ending;
  }

 private:
  static constexpr store::Tick kLatestFirstTick = 365 * 24 * 60 * 60 * store::kTicksPerSecond;

  [[nodiscard]] bool has_flag(Join::Flags flag) const {
    return old_ && (old_->links.flags & flag) != 0;
  }

  void open_ports() {
    const Offer nothing;
    const Offer& inherited = has_flag(Join::kIsInPlace) ? old_->offer : nothing;
    premises_.listeners = listen_on_tcp(options_.listen, options_.backlog, inherited.listeners);
    premises_.metrics_listeners =
        listen_on_tcp(options_.metrics_listen, options_.backlog, inherited.metrics_listeners);
    for (const ListeningSocket& listener : premises_.listeners) {
      if (options_.socket_mark == 0 || set_mark(listener, options_.socket_mark)) continue;
      log(Level::kWarning, "cannot apply -o sock_cookie_id: {}", std::strerror(errno));
    }
  }

  // A server hands over only when it has finished any move of its own.
  void prepare_move() {
    if (options_.move.from.text.empty()) return;
    old_ ? log(Level::kInfo, "ignoring --move-from, since the old server owns the keys")
         : void(moving_in_.emplace(service_));
  }

  [[nodiscard]] bool is_moving_in() const { return moving_in_ && moving_in_->is_under_way(); }

  void open_files() {
    publish_ports(premises_.listeners);
    premises_.door = Door::open();
    premises_.memory_limit_files = cgroup_.limit_files();
    // This waits for a server that is still saving, which is also about to remove the files below.
    if (!options_.snapshot_file.empty())
      snapshot_.emplace(options_.snapshot_file,
                        old_ && old_->offer.snapshot_path == premises_.snapshot_path);
    if (has_flag(Join::kKeepsUnixSocket)) {
      premises_.listeners.push_back({old_->offer.listeners.back().copy()});
    } else if (!options_.unix_socket.empty()) {
      premises_.listeners.push_back(
          {listen_on_unix_socket(options_.unix_socket, options_.unix_mask, options_.backlog)});
    }
    if (!options_.pid_file.empty()) premises_.pid_file.emplace(options_.pid_file);
  }

  void fill_store(const RunHooks& hooks) {
    if (options_.flash) {
      const Offer nothing;
      const Offer& inherited = old_ ? old_->offer : nothing;
      premises_.disk.emplace(options_.flash->files, memory_for_files(options_),
                             inherited.disk_files, inherited.disk_bytes_asked);
      use_disk(service_.store, *premises_.disk, options_, hooks.fingerprint_bits);
    }
    const unsigned features = (options_.compresses ? 1 : 0) + (options_.flash ? 1 : 0);
    service_.store.charge(static_cast<std::ptrdiff_t>(
        bytes_past_overhead(options_.memory_bytes, options_.threads, features)));
    service_.memory.stay_within([this] { return cgroup_.read(); });
    if (moving_in_) moving_in_->meet();
    if (snapshot_ && is_moving_in()) snapshot_->discard();
    if (snapshot_ && !old_) snapshot_->load_and_remove(service_.store, service_.memory);
    // It may be in the same container.
    if (old_ && old_->is_on_this_host)
      service_.memory.begin_loading(old_->offer.numbers.bytes_in_use);
    service_.memory.follow();
  }

  // They are the old server's too, so this waits until nothing else can stop the start.
  void adjust_inherited_listeners() {
    for (const ListeningSocket& listener : premises_.listeners)
      listen(listener.socket.get(), static_cast<int>(options_.backlog));
    if (has_flag(Join::kKeepsUnixSocket))
      chmod(options_.unix_socket.c_str(), static_cast<mode_t>(options_.unix_mask));
  }

  void preallocate() {
    service_.store.preallocate();
    while (!is_stop_signal_held_back() && service_.store.preallocate_some())
      service_.memory.spend(2 * kMebibyte);
  }

  void go_into_service() {
    announce(service_, premises_);
    const bool is_daemon = options_.daemonizes && !options_.stays_in_foreground;
    if (is_daemon) daemonize(options_.verbosity != 0);
    if (premises_.disk) premises_.disk->replace_inherited();
    if (old_) adjust_inherited_listeners();
    if (options_.drops_privileges) {
      filter_system_calls({.creates_files = snapshot_.has_value(),
                           .logs_to_syslog = is_daemon,
                           .takes_over = old_.has_value(),
                           .connects = is_moving_in() || options_.shares_address});
    }
    if (moving_in_) moving_in_->start();
    const std::string address = local_address(premises_.listeners.front().socket.get());
    const auto on_filled = [this, address] {
      service_.memory.end_loading();
      if (options_.preallocates) service_.store.preallocate();
      manager_.announce(address.substr(address.find(':') + 1));
    };
    if (old_) {
      const bool shares_disk = premises_.disk && premises_.disk->is_shared();
      premises_.taking_over =
          std::make_unique<TakingOver>(service_, *std::exchange(old_, {}), shares_disk, on_filled);
      if (snapshot_) snapshot_->discard();
    } else {
      if (options_.preallocates) preallocate();
      on_filled();
    }
    if (premises_.pid_file) premises_.pid_file->write_own_pid();
  }

  // If the server that this one took over from is still there, it takes the keys back. That would
  // make a snapshot stale, so with all the items here, the snapshot comes first.
  void leave() {
    TakingOver* const taking_over = premises_.taking_over.get();
    const bool has_keys = !service_.handover.has_given_up_keys;
    const bool gives_back = has_keys && taking_over != nullptr && !taking_over->is_alone() &&
                            (taking_over->is_filling() || !snapshot_);
    if (gives_back) taking_over->invite_return();
    if (gives_back && premises_.pid_file && shares_place_) premises_.pid_file->leave_in_place();
    if (!options_.unix_socket.empty() && !premises_.has_passed_unix_socket &&
        !(gives_back && shares_place_))
      unlink(options_.unix_socket.c_str());
    premises_.taking_over.reset();
    const bool saves = snapshot_ && has_keys && !gives_back && !is_moving_in();
    moving_in_.reset();
    if (saves) snapshot_->save(service_.store);
  }

  std::optional<Predecessor> old_;  // Until it is asked for the keys.
  const bool shares_place_ = has_flag(Join::kIsInPlace);
  const store::SystemClock clock_;
  MemoryCgroup cgroup_;
  const ServiceManager manager_;
  Service service_;
  const Options& options_ = service_.options;
  std::optional<SnapshotFile> snapshot_;
  Premises premises_;
  std::optional<MovingIn> moving_in_;
};

std::optional<Predecessor> find_predecessor(const Options& options, const std::string& key) {
  if (options.take_over.text.empty()) return std::nullopt;
  const ActingAsUser as_it_will_be{options.user};
  return visit_predecessor(options, key);
}

// Each client that is relayed takes two files. The old server may have more clients than -c allows.
void make_room_for_clients_of(const Predecessor& old, const Options& options) {
  const std::size_t passed = old.offer.numbers.connections + own_files(options);
  const std::size_t wanted = 2 * std::max(passed, options.max_connections + own_files(options));
  const bool relays = !old.links.is_in_place() || options.tls;
  const std::size_t needed = passed + (relays ? old.offer.numbers.connections : 0);
  if (const std::size_t limit = raise_file_limit(wanted); limit < needed) {
    throw StartError{
        fmt::format("the old server has {} connections, and the limit on open files is {}",
                    +old.offer.numbers.connections, limit)};
  }
}

}  // namespace

int run_server(Options options, const RunHooks& hooks) {
  constexpr std::size_t kLeastSafeKeyBytes = 16;
  set_verbosity(options.verbosity);
  if (!options.tls) share_heaps_between_threads();  // OpenSSL allocates for every record.
  return_large_blocks_when_freed();
  fit_address_space_limit();
  options.max_connections = make_room_for_connections(options);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  std::string key =
      options.handover_key_file.empty() ? "" : read_handover_key(options.handover_key_file);
  if (!key.empty() && key.size() < kLeastSafeKeyBytes)
    log(Level::kWarning,
        "--handover-key is short enough to be guessed; make one with: openssl rand -hex 32");
  std::optional<Predecessor> old = find_predecessor(options, key);
  if (old) make_room_for_clients_of(*old, options);
  if (old && old->offer.numbers.bytes_in_use > options.memory_bytes / 16 * 17) {
    log(Level::kWarning, "the old server uses {} MB, so -m {} may not hold all its items",
        old->offer.numbers.bytes_in_use / kMebibyte, options.memory_bytes / kMebibyte);
  }
  block_signals();
  const Ending ending = Run{std::move(options), std::move(key), std::move(old), hooks.seed}(hooks);
  if (ending == Ending::kLostSuccessorAndWaits) await_stop_signal();
  return ending == Ending::kLostSuccessor ? EXIT_FAILURE : EXIT_SUCCESS;
}

}  // namespace cuckood::server
