#pragma once

#include "tests/simulation/handover.hpp"
#include "tests/simulation/tenancy.hpp"

namespace cuckood::simulation {

// One cache, as its clients know it: a server, or two while one replaces the other.
class Node {
 public:
  // `let_others_run` is called while a disk is at work.
  Node(World& world, std::function<void()> let_others_run);

  // Null if it is refused.
  [[nodiscard]] std::shared_ptr<Link> connect();
  [[nodiscard]] bool needs_login() const { return options_.needs_login(); }
  [[nodiscard]] bool has_tenants() const { return !options_.tenants_file.empty(); }

  // Each returns whether there was anything to do. The first gives one connection a turn.
  bool serve();
  bool run_a_job();
  bool run_every_job();
  void check_time_limits();
  // These two must not be called from inside a server. The first begins or ends some trouble, or
  // restarts or replaces the server.
  void disturb();
  void see_handover_through();
  void end_trouble();

  // These throw if the servers' books are wrong. The second is for when there is nothing to do, and
  // the third flushes the store.
  void audit();
  void audit_at_rest();
  void audit_empty();
  [[nodiscard]] bool is_in_handover() const { return handover_.has_value(); }
  // Whether a connection may be waiting for something that takes time, such as another's being
  // dropped.
  [[nodiscard]] bool awaits_time() const;

  Model model;

 private:
  [[nodiscard]] std::vector<Process*> processes() const {
    return handover_ ? handover_->processes() : std::vector{process_.get()};
  }
  // Null unless it is running.
  [[nodiscard]] Process* pick_process();
  [[nodiscard]] store::Store& store() { return process_->store(); }
  [[nodiscard]] std::shared_ptr<SimulatedDisk> new_disk();
  void while_disk_works();
  void choose_options(bool has_disk);
  void start(std::shared_ptr<SimulatedDisk> disk);
  void restart(bool is_killed);
  void load(std::string_view snapshot);
  void begin_handover();
  void count_losses(Process& process);

  World& world_;
  const std::function<void()> let_others_run_;
  const bool has_faults_ = world_.one_in(2);
  const std::size_t handovers_in_100_ = world_.pick({0, 5, 40});     // Of its disturbances.
  const std::size_t trouble_one_in_ = world_.pick({20, 200, 2000});  // Steps of a handover.
  Machine machine_{world_.one_in(6) ? 10 : store::FlashConfig::kFingerprintBits};
  Tenancy tenancy_{world_};
  server::Options options_;
  std::unique_ptr<Process> process_;  // Null during a handover.
  std::optional<Handover> handover_;
  std::size_t connections_ = 0;

  bool has_waited_for_disk_ = false;
  // What servers that have ended owned up to.
  std::uint64_t losses_ = 0;
  std::uint64_t late_reads_ = 0;
  bool has_lost_count_ = false;
};

}  // namespace cuckood::simulation
