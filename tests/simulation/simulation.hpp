#pragma once

#include "tests/simulation/user.hpp"

namespace cuckood::simulation {

// One or two nodes of real servers and their users, on one thread. The seed decides their options,
// and who takes each step.
class Simulation {
 public:
  explicit Simulation(std::uint64_t seed);

  // Throws std::logic_error at the first thing that is wrong.
  void run();

  World world;
  std::size_t steps = 0;

 private:
  void step();
  bool serve(Node& node);
  void tick();
  // With no new request or fault, every request must be answered.
  void come_to_rest();
  [[nodiscard]] bool let_everyone_act();

  std::deque<Node> nodes_;
  std::deque<User> users_;
  const std::size_t steps_per_tick_ = world.pick({30, 200, 1000});
  const std::size_t job_steps_ = world.pick({2, 10, 40});  // The most, for each turn of the jobs.
};

}  // namespace cuckood::simulation
