#include "tests/simulation/move_simulation.hpp"

namespace cuckood::simulation {

using protocol::Mode;

MoveSimulation::MoveSimulation(std::uint64_t seed) : world{seed} {
  site_.connect = std::bind_front(&MoveSimulation::connect, this);
  for (std::size_t number = 0; number < site_.users; ++number)
    users_.emplace_back(site_, number).write_own_keys();
  const bool is_small = world.one_in(5);
  site_.excuses_trouble = is_small;
  options_.threads = 1;
  options_.max_item_bytes = kLargestItemBytes;
  options_.compresses = !is_small && world.one_in(4);
  options_.fixed_memory_bytes = options_.memory_bytes = (is_small ? 2 : 32) * server::kMebibyte;
  options_.shards = 1 + world.below(4);
  start_server();
}

void MoveSimulation::start_server() {
  std::shared_ptr<SimulatedDisk> disk;
  if (!options_.compresses && world.one_in(3)) {
    disk = std::make_shared<SimulatedDisk>(world, 8 * server::kMebibyte, [] {});
    disk->open();
  }
  process_ = std::make_unique<Process>(world, machine_, options_, disk);
  move_.emplace(
      process_->service, [this] { is_move_woken_ = true; },
      std::bind_front(&MoveSimulation::dial, this), "");
  phase_ = Phase::kNone;
  is_move_woken_ = true;
}

void MoveSimulation::stop_server() {
  process_->close_all();
  order_.reset();
  move_.reset();
  process_.reset();
}

server::moving::Dialled MoveSimulation::dial() {
  const std::shared_ptr<Pipe>& pipe = pipes_.emplace_back(std::make_shared<Pipe>());
  pipe->capacity = world.pick({4096, 200'000});
  pipe->is_silent = is_network_down_;
  const std::string address = site_.memcached.accept(pipe);
  return {std::make_unique<PipeEnd>(world, *pipe, 0), world.one_in(2) ? address : "tcp:behind NAT",
          [] { return "it hung up"; }};
}

std::shared_ptr<Link> MoveSimulation::connect() {
  if (phase_ == Phase::kNone) return nullptr;
  auto link = std::make_shared<Link>();
  link->send_buffer_bytes = world.pick({4096, 1 << 20});
  server::Service& service = process_->service;
  auto client =
      service.clients.add({}, {server::Encryption::kNone}, process_->clock.read().tick, "user");
  process_->adopt(server::Traveller::of(service.store, std::move(client)), link);
  return link;
}

void MoveSimulation::run() {
  constexpr std::size_t kRounds = 4;
  constexpr std::size_t kStepsPerRound = 4000;
  for (std::size_t round = 0; round < kRounds; ++round) {
    for (const std::size_t end = steps + kStepsPerRound; steps < end;) step();
    come_to_rest([] { return true; });
  }
  finish();
  process_->close_all();
  require(process_->store().transfer_pages() == 0, "a page is left in transfer");
}

void MoveSimulation::step() {
  ++steps;
  if (has_faults_ && world.one_in(600)) make_trouble();
  if (!order_ && phase_ != Phase::kNone && world.one_in(200)) {
    const bool finishes = world.one_in(30);
    give_order(finishes ? Mode::kMoveFinish
                        : world.pick({Mode::kMoveStatus, Mode::kMoveCutOver, Mode::kMoveCutOver,
                                      Mode::kMoveBack}));
  }
  const std::span jobs = process_->store().jobs();
  // clang-format off
  switch (world.below(6)) {
    case 0: users_[world.below(users_.size())].act(); break;
    case 1: process_->serve(); break;
    case 2: step_move(); break;
    case 3: carry_bytes(); break;
    case 4: site_.memcached.serve(); break;
    default: process_->run(jobs[world.below(jobs.size())]);
  }
  // clang-format on
  if (world.one_in(steps_per_tick_)) ++world.tick, process_->check_time_limits();
  process_->audit();
}

bool MoveSimulation::step_move() {
  using namespace std::chrono_literals;
  const server::moving::Instant now{world.tick * 250ms + steps * 20us};
  for (const auto& pipe : pipes_) is_move_woken_ |= std::exchange(pipe->is_worth_a_look[0], false);
  is_move_woken_ |= std::exchange(move_stepped_at_, world.tick) != world.tick;
  if (!std::exchange(is_move_woken_, false) && !(step_move_at_ && now >= *step_move_at_))
    return false;
  step_move_at_ = move_->step(now);
  note_changes();
  return true;
}

bool MoveSimulation::carry_bytes() {
  bool has_carried = false;
  for (const auto& pipe : pipes_) has_carried |= pipe.use_count() > 1 && pipe->carry(world);
  return has_carried;
}

void MoveSimulation::give_order(Mode what, bool is_forced) {
  site_.may_use_memcached &= what != Mode::kMoveCutOver;
  const std::uint64_t rate = world.is_calm ? 0 : world.pick({0, 0, 50});
  order_ = std::make_shared<server::moving::Order>(
      protocol::Command{.mode = what, .is_forced = is_forced, .amount = rate});
  process_->service.move->submit(order_);
}

void MoveSimulation::note_changes() {
  const server::moving::Progress& progress = process_->service.move->progress;
  site_.excuses_trouble |= progress.outages != 0;
  process_->may_hang_up = progress.outages != 0;
  const Phase before = std::exchange(phase_, move_->phase());
  if (before != phase_) world.note(server::moving::kPhaseNames[static_cast<std::size_t>(phase_)]);
  if (before != phase_ && phase_ == Phase::kCutOver) {
    ++world.seen["cut-overs"];
    cut_over_at_ = site_.history.now();
    require(site_.memcached.local_clients == 0, "it cut over while memcached had other clients");
  } else if (before != phase_ && phase_ == Phase::kFollowing) {
    world.seen["moves back"] += before == Phase::kCutOver ? 1 : 0;
    if (before == Phase::kCutOver) site_.history.allow_forgetting(cut_over_at_);
    site_.may_use_memcached = true;
  } else if (before == Phase::kNone && phase_ == Phase::kFinished) {
    ++world.seen["starts that did without memcached"];
  }
  require(phase_ != Phase::kCutOver || progress.other_commands == 0 || site_.excuses_trouble,
          "its own commands were taken for another client's");
  if (!order_ || !order_->is_over()) return;
  world.seen["cut-overs refused for other clients"] +=
      order_->refusal.starts_with("memcached has other") ? 1 : 0;
  order_.reset();
}

void MoveSimulation::make_trouble() {
  const std::size_t dice = world.below(10);
  if (dice < 4) return end_trouble();
  site_.excuses_trouble = true;
  world.note(fmt::format("there is trouble of kind {}", dice));
  if (dice == 4) {
    site_.memcached.is_stalled = true;
  } else if (dice == 5) {
    is_network_down_ = true;
    for (const auto& pipe : pipes_) pipe->is_silent = true;
  } else if (dice == 6) {
    // As below, but with the kill first: what the last server still had to say would be lost.
    if (phase_ == Phase::kNone && site_.memcached.has_mark()) return;
    for (const auto& pipe : pipes_) pipe->is_reset |= !world.one_in(3), pipe->wake_both();
  } else if (dice == 7) {
    ++world.seen["kills of memcached"];
    site_.memcached.kill();
  } else if (!site_.memcached.has_mark_of_broken_link()) {
    ++world.seen[phase_ == Phase::kCutOver ? "kills after a cut-over" : "other kills in a move"];
    stop_server();
    start_server();
  }
}

// After an outage, old connections take longer to recover than new ones.
void MoveSimulation::end_trouble() {
  site_.memcached.is_stalled = is_network_down_ = false;
  for (const auto& pipe : pipes_) pipe->is_silent &= !world.is_calm && world.one_in(2);
}

void MoveSimulation::come_to_rest(const std::function<bool()>& is_done) {
  constexpr std::size_t kMostSteps = 1'000'000;
  constexpr store::Tick kMostTicks = 60 * store::kTicksPerSecond;
  world.is_calm = true;
  end_trouble();
  for (const store::Tick began_at = world.tick;; ++world.tick, process_->check_time_limits()) {
    for (std::size_t count = 0, acts = 1; acts != 0; ++count) {
      require(count < kMostSteps, "a move never runs out of work");
      acts = 0;
      for (MovingUser& user : users_) acts += user.act() ? 1 : 0;
      for (const store::Job& job : process_->store().jobs()) acts += process_->run(job) ? 1 : 0;
      for (const bool has_acted :
           {process_->serve(), step_move(), carry_bytes(), site_.memcached.serve()})
        acts += has_acted ? 1 : 0;
    }
    const bool are_answered = std::ranges::none_of(users_, &MovingUser::awaits_reply);
    require(are_answered || site_.excuses_trouble, "a connection that could go on was not woken");
    if (are_answered && !order_ && phase_ != Phase::kNone && is_done()) break;
    require(world.tick - began_at < kMostTicks,
            "a request is never answered, or a move never ends");
  }
  world.is_calm = false;
}

void MoveSimulation::finish() {
  for (MovingUser& user : users_) user.leave_memcached();
  come_to_rest([this] {
    const bool is_filled = process_->service.move->progress.is_filled;
    if (phase_ != Phase::kFinished) give_order(is_filled ? Mode::kMoveFinish : Mode::kMoveCutOver);
    return phase_ == Phase::kFinished;
  });
  world.seen["moves that lost nothing"] += site_.excuses_trouble ? 0 : 1;
  site_.may_use_memcached = false;
  site_.memcached.kill();
  users_.front().read_all_keys();
  come_to_rest([] { return true; });
}

}  // namespace cuckood::simulation
