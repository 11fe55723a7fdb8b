#pragma once

#include <list>

#include "server/net/connection.hpp"
#include "tests/simulation/disk.hpp"
#include "tests/simulation/link.hpp"
#include "tests/simulation/model.hpp"

namespace cuckood::simulation {

// One machine with one server on it. It stands in for the kernel, the event loop and the threads:
// a connection gets a turn only when what it waits for has come.
class Node {
 public:
  // `let_others_run` is called while the disk is at work.
  Node(World& world, std::function<void()> let_others_run);

  [[nodiscard]] std::shared_ptr<Link> connect();
  [[nodiscard]] bool needs_login() const { return options_.needs_login(); }

  // Each returns whether there was anything to do. The first gives one connection a turn.
  bool serve();
  bool run_a_job();
  bool run_every_job();
  void check_time_limits();
  // Begins or ends some trouble, or restarts the server.
  void disturb();
  void end_trouble();

  // These throw if the server's books are wrong. The second is for when it has nothing to do, and
  // the third flushes it.
  void audit();
  void audit_at_rest();
  void audit_empty();
  // Whether a connection may be waiting for another to be dropped, which takes time.
  [[nodiscard]] bool is_short_of_memory() const { return process_->service.transfers.is_tight(); }

  Model model;

 private:
  struct Served {
    std::shared_ptr<Link> link;
    bool is_woken = true;
    std::optional<server::Connection> connection;
  };
  struct Process {
    Process(const World& world, const server::Options& options, std::uint64_t seed)
        : clock{world}, service{options, clock, seed} {}

    ProcessClock clock;
    server::Service service;
    server::WorkerBuffers buffers{service.counts.of_thread(0)};
    std::list<Served> connections;
    std::size_t highest_limit_pages = 0;
    std::uint64_t hang_ups = 0;
  };

  [[nodiscard]] store::Store& store() { return process_->service.store; }
  [[nodiscard]] bool is_ready(const Served& served) const;
  bool run(const store::Job& job);
  void close_if_ended(std::list<Served>::iterator served);
  void while_disk_works();
  void choose_options();
  void start();
  void restart(bool is_killed);
  void load(std::string_view snapshot);
  void note_whether_disk_is_given_up(const store::Stats& stats);
  void count_losses();

  World& world_;
  const std::function<void()> let_others_run_;
  const bool has_faults_ = world_.one_in(2);
  const unsigned fingerprint_bits_ = world_.one_in(6) ? 10 : store::FlashConfig::kFingerprintBits;
  server::Options options_;
  std::optional<SimulatedDisk> disk_;
  std::size_t neighbours_bytes_ = 0;  // What other processes take of the container.
  std::unique_ptr<Process> process_;

  enum class Running : std::uint8_t { kMainThread, kDiskJob, kOneThatMustNotWait };
  Running running_ = Running::kMainThread;
  bool is_disk_at_work_ = false;
  bool has_waited_for_disk_ = false;
  // What earlier runs of the server owned up to.
  std::uint64_t losses_ = 0;
  std::uint64_t late_reads_ = 0;
};

}  // namespace cuckood::simulation
