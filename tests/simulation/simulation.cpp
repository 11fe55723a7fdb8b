#include "tests/simulation/simulation.hpp"

namespace cuckood::simulation {

Simulation::Simulation(std::uint64_t seed) : world{seed} {
  const auto let_others_run = [this] {
    for (std::size_t more = world.one_in(3) ? world.some(60) : 0; more != 0; --more) step();
  };
  for (std::size_t nodes = world.one_in(4) ? 2 : 1; nodes != 0; --nodes) {
    Node& node = nodes_.emplace_back(world, let_others_run);
    const Habits habits{world};
    for (std::size_t users = 1 + world.some(12); users != 0; --users)
      users_.emplace_back(world, node, habits);
  }
}

void Simulation::run() {
  constexpr std::size_t kRounds = 4;
  constexpr std::size_t kStepsPerRound = 4000;
  for (std::size_t round = 0; round < kRounds; ++round) {
    for (const std::size_t end = steps + kStepsPerRound; steps < end;) {
      // Not in step(), which may be called from inside the server.
      if (world.one_in(300)) nodes_[world.below(nodes_.size())].disturb();
      for (Node& node : nodes_) node.see_handover_through();
      step();
    }
    come_to_rest();
  }
  for (Node& node : nodes_) node.audit_empty();
}

void Simulation::step() {
  ++steps;
  Node& node = nodes_[world.below(nodes_.size())];
  const std::size_t dice = world.below(10);
  if (dice < 3) {
    users_[world.below(users_.size())].act();
  } else if (dice < 7) {
    serve(node);
  } else {
    for (std::size_t more = world.some(job_steps_); more != 0; --more) node.run_a_job();
  }
  if (!world.is_calm && world.one_in(steps_per_tick_)) tick();
  node.audit();
}

bool Simulation::serve(Node& node) {
  const bool has_served = node.serve();
  for (User& user : users_) user.judge_replies();
  return has_served;
}

void Simulation::tick() {
  ++world.tick;
  for (Node& node : nodes_) node.check_time_limits();
}

bool Simulation::let_everyone_act() {
  bool has_acted = false;
  for (User& user : users_) has_acted |= user.act();
  for (Node& node : nodes_) {
    has_acted |= serve(node);
    has_acted |= node.run_every_job();
    const bool was_in_handover = node.is_in_handover();
    node.see_handover_through();
    has_acted |= node.is_in_handover() != was_in_handover;
    node.audit();
  }
  return has_acted;
}

void Simulation::come_to_rest() {
  constexpr std::size_t kMostSteps = 1'000'000;
  constexpr store::Tick kMostTicks = 60 * store::kTicksPerSecond;
  world.is_calm = true;
  for (Node& node : nodes_) node.end_trouble();
  for (const store::Tick began_at = world.tick;; tick()) {
    for (std::size_t count = 0; let_everyone_act(); ++count)
      require(count < kMostSteps, "a server never runs out of work");
    if (std::ranges::none_of(users_, &User::awaits_reply) &&
        std::ranges::none_of(nodes_, &Node::is_in_handover))
      break;
    require(std::ranges::any_of(users_, &User::awaits_login) ||
                std::ranges::any_of(nodes_, &Node::awaits_time),
            "a connection or a handover that could go on was not woken");
    require(world.tick - began_at < kMostTicks,
            "a request is never answered, or a handover never ends");
  }
  for (Node& node : nodes_) node.audit_at_rest();
  world.is_calm = false;
}

}  // namespace cuckood::simulation
