#pragma once

#include <list>

#include "server/net/connection.hpp"
#include "tests/simulation/disk.hpp"
#include "tests/simulation/link.hpp"

namespace cuckood::simulation {

inline constexpr std::size_t kLargestItemBytes = 256 * 1024;

// What the processes of one node share.
struct Machine {
  enum class Running : std::uint8_t { kMainThread, kDiskJob, kOneThatMustNotWait };

  const unsigned fingerprint_bits;
  Running running = Running::kMainThread;
  bool is_disk_at_work = false;
  std::size_t neighbours_bytes = 0;  // What other processes take of the container.
};

// One server. It stands in for the kernel, the event loop and the threads: a connection gets a turn
// only when what it waits for has come.
class Process {
 public:
  // `its_disk` may be null.
  Process(World& world, Machine& machine, const server::Options& options,
          std::shared_ptr<SimulatedDisk> its_disk, store::Tick first_tick = 1);

  // For a client that is relayed, `link` is the pair of sockets and `outer` is the client's own.
  void adopt(server::Traveller traveller, std::shared_ptr<Link> link,
             std::shared_ptr<Link> outer = nullptr);
  std::function<void(server::Traveller, std::shared_ptr<Link>)> see_off;
  void wake_all();
  void close_all() { connections_.clear(); }
  [[nodiscard]] bool has_connections() const { return !connections_.empty(); }

  // Each returns whether there was anything to do. The first gives one connection a turn.
  bool serve();
  bool run(const store::Job& job);
  void check_time_limits();
  // Throws if its books are wrong.
  void audit();

  [[nodiscard]] bool is_running() const { return has_started && !is_paused; }
  [[nodiscard]] store::Store& store() { return service.store; }

  const std::shared_ptr<SimulatedDisk> disk;
  ProcessClock clock;
  server::Service service;
  bool has_started = true;
  bool is_paused = false;
  bool may_hang_up = false;  // Even on clients that have not stalled.

 private:
  struct Served {
    std::shared_ptr<Link> link;
    std::shared_ptr<Link> outer;
    std::shared_ptr<const int> hold_on_outer;
    bool is_woken = true;
    std::optional<server::Connection> connection;
  };

  [[nodiscard]] bool is_ready(const Served& served) const;
  void remove_if_ended(std::list<Served>::iterator served);

  World& world_;
  Machine& machine_;
  server::WorkerBuffers buffers_{service.counts.of_thread(0)};
  std::list<Served> connections_;
  std::size_t highest_limit_pages_ = store().limit_pages();
  std::uint64_t hang_ups_ = 0;
};

}  // namespace cuckood::simulation
