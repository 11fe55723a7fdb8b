#pragma once

#include "server/moving/move.hpp"
#include "tests/simulation/moving_user.hpp"
#include "tests/simulation/process.hpp"

namespace cuckood::simulation {

// A real server that moves in from memcached, its users, and an operator who cannot make up their
// mind. Either server may be killed at any step, and the network between them may fail.
class MoveSimulation {
 public:
  explicit MoveSimulation(std::uint64_t seed);
  ~MoveSimulation() { stop_server(); }

  // Throws std::logic_error at the first thing that is wrong.
  void run();

  World world;
  std::size_t steps = 0;

 private:
  using Phase = server::moving::Phase;

  void start_server();
  void stop_server();
  [[nodiscard]] server::moving::Dialled dial();
  [[nodiscard]] std::shared_ptr<Link> connect();

  void step();
  // These return whether there was anything to do.
  bool step_move();
  bool carry_bytes();
  void give_order(protocol::Mode what, bool is_forced = false);
  void note_changes();
  void make_trouble();
  void end_trouble();
  // With no new request or fault, until all are answered and that holds too.
  void come_to_rest(const std::function<bool()>& is_done);
  void finish();

  MovingSite site_{world};
  std::deque<MovingUser> users_;
  const bool has_faults_ = world.one_in(2);
  const std::size_t steps_per_tick_ = world.pick({100, 400});
  Machine machine_{store::FlashConfig::kFingerprintBits};
  server::Options options_;
  std::vector<std::shared_ptr<Pipe>> pipes_;
  bool is_network_down_ = false;

  std::unique_ptr<Process> process_;
  std::optional<server::moving::Move> move_;
  bool is_move_woken_ = true;
  store::Tick move_stepped_at_ = 0;
  std::optional<server::moving::Instant> step_move_at_;
  std::shared_ptr<server::moving::Order> order_;
  Phase phase_ = Phase::kNone;
  History::Time cut_over_at_ = 0;
};

}  // namespace cuckood::simulation
