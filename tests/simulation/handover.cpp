#include "tests/simulation/handover.hpp"

namespace cuckood::simulation {

using server::Giver;
using server::Taker;
using server::Tunnel;

Handover::TunnelEnd::TunnelEnd(Handover& of, Role role, Pipe& pipe)
    : handover{of},
      tunnel{of.sides_[role].process->service, of.open(role, pipe), static_cast<Tunnel::Side>(role),
             *this} {}

Tunnel::Host::Pair Handover::TunnelEnd::make_pair(const std::string& /*address*/) {
  pair = std::make_shared<Link>();
  pair->send_buffer_bytes = handover.world_.pick({4096, 200'000});
  pair->replies.emplace();
  return {.transport = std::make_unique<PairEnd>(handover.world_, pair)};
}

void Handover::TunnelEnd::adopt(server::Traveller traveller) {
  Departed& departed = handover.departed_.at(traveller.client->address);
  auto& seen = handover.world_.seen;
  ++seen[pair ? "connections relayed" : "connections passed"];
  seen["connections passed with a reply unsent"] += traveller.unsent.has_unsent() ? 1 : 0;
  Process& process = *handover.sides_[kNew].process;
  pair ? process.adopt(std::move(traveller), std::exchange(pair, {}), departed.link)
       : process.adopt(std::move(traveller), departed.link);
  departed.hold.reset();
}

Handover::Handover(World& world, Model& model, std::unique_ptr<Process> old,
                   std::unique_ptr<Process> successor, std::function<void(Process&)> note_exit)
    : world_{world},
      model_{model},
      note_exit_{std::move(note_exit)},
      is_in_place_{world.one_in(2)} {
  const bool shares_disk = old->disk && old->disk == successor->disk;
  world.note(fmt::format("it takes over {}{}", is_in_place_ ? "in place" : "at another address",
                         shares_disk ? ", with the same disk" : ""));
  world.seen["handovers of a shared disk"] += shares_disk ? 1 : 0;
  old->service.handover.is_in_place = is_in_place_;
  old->see_off = std::bind_front(&Handover::see_off, this);
  successor->has_started = false;
  sides_[kOld].process = std::move(old);
  sides_[kNew].process = std::move(successor);
  for (Pipe& pipe : pipes_) pipe.capacity = world.pick({20'000, 200'000, 2'000'000});
  for (const Role role : {kOld, kNew}) {
    sides_[role].lifeline.emplace(pipes_[kLifeline], role);
    for (std::size_t number = kFirstTunnel; number < pipes_.size(); ++number)
      sides_[role].tunnels.emplace_back(*this, role, pipes_[number]);
  }

  const auto waker_of = [this](Role role) {
    return [this, role] { pipes_[kItems].is_worth_a_look[role] = true; };
  };
  Side& giving = sides_[kOld];
  const auto has_a_tunnel_ended = [&giving] {
    return std::ranges::any_of(giving.tunnels, [](auto& each) { return each.tunnel.has_ended(); });
  };
  giving.giver.emplace(
      giving.process->service, open(kOld, pipes_[kItems]), *giving.lifeline,
      Giver::Host{waker_of(kOld), [&giving] { giving.process->wake_all(); }, has_a_tunnel_ended});
  Side& taking = sides_[kNew];
  const auto window = [bytes = world.pick<std::size_t>({8000, 256 << 10})](auto, auto) {
    return bytes;
  };
  taking.taker.emplace(taking.process->service, open(kNew, pipes_[kItems]), *taking.lifeline,
                       store::handover::Switch{shares_disk},
                       Taker::Host{waker_of(kNew), window, [] {}});
}

server::Channel Handover::open(Role role, Pipe& pipe) {
  auto end = std::make_unique<PipeEnd>(world_, pipe, role);
  server::Passage* const passage = is_in_place_ ? end.get() : nullptr;
  return {{}, std::move(end), passage};
}

void Handover::see_off(server::Traveller traveller, std::shared_ptr<Link> link) {
  auto& tunnels = sides_[kOld].tunnels;
  if (tunnels.empty()) return;
  const bool may_arrive = !sides_[kNew].tunnels.empty();
  auto hold = may_arrive ? link->hold : nullptr;
  departed_.emplace(traveller.client->address, Departed{std::move(link), std::move(hold)});
  tunnels[world_.below(tunnels.size())].tunnel.add(std::move(traveller));
}

std::vector<Process*> Handover::processes() const {
  std::vector<Process*> alive;
  for (const Side& side : sides_) {
    if (side.process) alive.push_back(side.process.get());
  }
  return alive;
}

Process* Handover::pick_address() {
  const auto role = static_cast<Role>(world_.below(2));
  Process* const process = sides_[role].process.get();
  return process != nullptr && process->has_started && (role != kOld || !is_draining_) ? process
                                                                                       : nullptr;
}

bool Handover::step_items(Role role) {
  Side& side = sides_[role];
  bool& is_due = pipes_[kItems].is_worth_a_look[role];
  is_due |= std::exchange(pipes_[kLifeline].is_worth_a_look[role], false) ||
            side.stepped_at != world_.tick;
  if (!std::exchange(is_due, false)) return false;
  side.stepped_at = world_.tick;
  if (role == kOld) return is_due |= side.giver->step(), true;

  const bool had_started = side.process->has_started;
  const Taker::Next next = side.taker->step();
  is_due |= next != Taker::Next::kWhenWoken;
  const Taker::Stage stage = side.taker->stage();
  side.process->has_started =
      stage != Taker::Stage::kBeforeSwitch && stage != Taker::Stage::kRefused;
  if (!had_started && stage == Taker::Stage::kAlone) model_.clear(), model_.doubt_everything();
  return next != Taker::Next::kInAMoment;
}

// Each pipe, and then each server's end of each but the lifeline.
bool Handover::step(std::size_t who) {
  if (who < pipes_.size()) return pipes_[who].carry(world_);
  const auto role = static_cast<Role>(who % 2);
  const std::size_t link = kItems + (who - pipes_.size()) / 2;
  Side& side = sides_[role];
  if (!side.lifeline || side.process->is_paused) return false;
  if (link == kItems) return step_items(role);
  if (!side.process->has_started) return false;
  TunnelEnd& end = side.tunnels[link - kFirstTunnel];
  const std::uint64_t bytes_before = world_.bytes_moved;
  for (const Tunnel::Id id : end.ids) end.tunnel.note_ready(id);
  return end.tunnel.step() || world_.bytes_moved != bytes_before;
}

bool Handover::step_one() { return step(world_.below(3 * pipes_.size() - 2)); }

bool Handover::step_all() {
  bool has_acted = false;
  for (std::size_t who = 0; who < 3 * pipes_.size() - 2; ++who) has_acted |= step(who);
  return has_acted;
}

void Handover::make_trouble() {
  has_had_trouble_ = model_.excuses_losses = true;
  const auto role = static_cast<Role>(world_.below(2));
  const std::string_view name = role == kOld ? "the old server" : "the successor";
  Side& side = sides_[role];
  const std::size_t dice = world_.below(is_in_place_ ? 2 : 5);
  if (dice == 1 && side.process) {
    ++world_.seen["pauses in a handover"];
    world_.note(fmt::format("{} is paused", name));
    side.process->is_paused = true;
  } else if (dice >= 3) {
    ++world_.seen["links cut"];
    const std::size_t only = world_.below(2 * pipes_.size());
    world_.note(fmt::format("link {} of {} {}", only, pipes_.size(),
                            dice == 3 ? "is reset" : "falls silent"));
    for (std::size_t number = 0; Pipe & pipe : pipes_) {
      if (only == number++ || only >= pipes_.size())
        (dice == 3 ? pipe.is_reset : pipe.is_silent) = true;
      pipe.wake_both();
    }
  } else if (side.process) {
    ++world_.seen["kills in a handover"];
    world_.note(
        fmt::format("{} is killed{}", name, dice == 2 ? ", and its last bytes are lost" : ""));
    if (side.lifeline) side.lifeline->step_down();  // The dead say nothing.
    for (Pipe& pipe : pipes_) pipe.is_reset |= dice == 2 && world_.one_in(2), pipe.wake_both();
    end(role);
  }
}

void Handover::end_trouble() {
  for (Process* process : processes()) process->is_paused = false;
  for (Pipe& pipe : pipes_) pipe.is_silent = false;
}

void Handover::close_links(Role role) {
  Side& side = sides_[role];
  side.giver.reset();
  side.taker.reset();
  side.tunnels.clear();
  side.lifeline.reset();
  if (role == kOld) return;
  for (auto& [address, departed] : departed_) departed.hold.reset();
}

void Handover::end(Role role) {
  sides_[role].process->close_all();
  close_links(role);
  note_exit_(*sides_[role].process);
  sides_[role].process.reset();
}

void Handover::conclude_old() {
  Side& side = sides_[kOld];
  if (!side.giver || side.process->is_paused) return;
  const Giver::Stage stage = side.giver->stage();
  if (stage == Giver::Stage::kMayResume) {
    const bool had_switched = side.process->service.handover.has_given_up_keys;
    const bool is_void = side.lifeline->has_heard(server::Lifeline::kItemsAreVoid);
    const char* const what = !had_switched ? "handovers called off"
                             : is_void     ? "keys taken back with no items"
                                           : "keys taken back with items";
    ++world_.seen[what];
    world_.note(what);
    has_had_trouble_ |= !had_switched && side.process->disk && side.process->disk->has_been_stuck;
    side.giver->resume();
    if (is_void) model_.clear();
    close_links(kOld);
    is_draining_ = false;
  } else if (stage == Giver::Stage::kLost) {
    ++world_.seen["old servers that stopped in doubt"];
    world_.note("the old server stops in doubt");
    end(kOld);
  } else if (stage == Giver::Stage::kFilled &&
             (is_in_place_ || is_draining_ || world_.is_calm || world_.one_in(500))) {
    is_draining_ = true;
    for (TunnelEnd& each : side.tunnels) each.tunnel.drain();
    const auto is_empty = [](const TunnelEnd& each) { return each.tunnel.is_empty(); };
    if (side.process->has_connections() || !std::ranges::all_of(side.tunnels, is_empty)) return;
    ++world_.seen["handovers finished"];
    world_.note("the old server exits");
    end(kOld);
  }
}

void Handover::conclude_new() {
  Side& side = sides_[kNew];
  if (!side.taker || side.process->is_paused) return;
  const auto has_ended = [](const TunnelEnd& each) { return each.tunnel.has_ended(); };
  if (side.taker->stage() == Taker::Stage::kRefused) {
    world_.note("the successor gives up");
    side.lifeline->step_down();
    end(kNew);
  } else if (side.taker->stage() == Taker::Stage::kAlone &&
             (has_had_trouble_ || std::ranges::all_of(side.tunnels, has_ended))) {
    close_links(kNew);
  }
}

bool Handover::conclude() {
  conclude_old();
  conclude_new();
  return !sides_[kOld].lifeline && !sides_[kNew].lifeline;
}

std::unique_ptr<Process> Handover::take_survivor() {
  require(processes().size() < 2, "both servers have survived");
  require(has_had_trouble_ || sides_[kNew].process, "a handover failed for no reason");
  if (std::exchange(model_.excuses_losses, false)) model_.doubt_items();
  std::unique_ptr<Process> survivor = std::move(sides_[sides_[kNew].process ? kNew : kOld].process);
  if (survivor) survivor->is_paused = false;
  return survivor;
}

void Handover::audit() {
  Process* const old = sides_[kOld].process.get();
  Process* const successor = sides_[kNew].process.get();
  if (old == nullptr || successor == nullptr) return;
  require(old->service.handover.has_given_up_keys || !successor->has_started,
          "there are two owners");
  if (awaits_time()) return;
  const auto is_cut_off = [](const auto& each) {
    return each.second.link->is_closed() && !each.second.link->is_reset;
  };
  const std::uint64_t dropped = successor->service.counts.totals()["stalled_kicks"] +
                                old->service.handover.dropped_connections +
                                successor->service.handover.dropped_connections;
  require(std::cmp_less_equal(std::ranges::count_if(departed_, is_cut_off), dropped),
          "a client was cut off for no good reason");
}

}  // namespace cuckood::simulation
