#include "server/handover/taker.hpp"

namespace cuckood::server {
namespace {

using store::handover::Kind;

// Clients wait this long for an old server that has been paused, or whose host has gone.
constexpr store::Tick kTicksBeforeGoingOnAlone = 2 * store::kTicksPerSecond;
constexpr store::Tick kTicksBeforeGivingUp = 15 * store::kTicksPerSecond;

}  // namespace

Taker::Taker(Service& service, Channel channel, Lifeline& lifeline, store::handover::Switch terms,
             Host host)
    : service_{service}, channel_{std::move(channel)}, lifeline_{lifeline}, host_{std::move(host)} {
  const auto void_items = [&lifeline] { lifeline.say(Lifeline::kItemsAreVoid); };
  inflow_.ask(terms, state_.progress, {host_.wake, void_items}, channel_->out);
}

Taker::Next Taker::step() {
  if (stage_ >= Stage::kAlone) return Next::kWhenWoken;
  const store::Tick tick = service_.clock.read().tick;
  Next next = Next::kWhenWoken;
  try {
    if (channel_) next = exchange(tick);
  } catch (const std::exception& error) {
    trouble_ = error.what();
  }
  if (next != Next::kAtOnce) judge(tick);
  return next;
}

Taker::Next Taker::exchange(store::Tick tick) {
  Channel& channel = *channel_;
  const bool has_received = channel.receive();
  const std::uint64_t bytes_before = inflow_.taken_bytes();
  while (const std::optional<Frame> frame = channel.next()) {
    inflow_.take(*frame);
    if (stage_ != Stage::kBeforeSwitch || !inflow_.has_started()) continue;
    log(Level::kInfo, "this server owns the keys now; taking over {} items",
        state_.progress.items_left.get());
    state_.phase = HandoverState::Phase::kTakingOver;
    stage_ = Stage::kFilling;
    return Next::kAtOnce;  // The server is started before any item is taken.
  }
  service_.memory.spend(2 * (inflow_.taken_bytes() - bytes_before));

  if (stage_ == Stage::kFilling && channel.silent_ticks() > kTicksBeforeGoingOnAlone)
    inflow_.go_on_alone();
  if (stage_ == Stage::kFilling)
    inflow_.is_filling() ? progress_log_.log_if_due("taking over") : finish_filling();
  const bool holds_back =
      inflow_.step(host_.window(inflow_.taken_bytes(), inflow_.take_longest_wait()), channel.out);
  if (inflow_.has_seen_end() && !std::exchange(has_said_finished_, true))
    write_frame(channel.out, Kind::kFinished);
  if (wants_shutdown_.exchange(false)) write_frame(channel.out, Kind::kShutDown);
  channel.keep_alive(tick);
  const bool has_more_to_send = channel.send() && !channel.out.empty();
  return has_received || has_more_to_send ? Next::kAtOnce
         : holds_back                     ? Next::kInAMoment
                                          : Next::kWhenWoken;
}

void Taker::finish_filling() {
  store::handover::Progress& progress = state_.progress;
  const bool is_silent = channel_ && channel_->silent_ticks() > kTicksBeforeGoingOnAlone;
  if (!inflow_.has_seen_end() && (is_silent || !trouble_.empty())) {
    ++state_.failures;
    log(Level::kWarning, "lost the old server, since {}: going on without about {} of its items",
        is_silent ? "it does not answer" : trouble_, progress.items_left.get());
  }
  progress.set({});
  const std::uint64_t dropped =
      progress.items_dropped + service_.store.stats(service_.store.now())["evictions"];
  log(dropped != 0 && !service_.options.evicts ? Level::kWarning : Level::kInfo,
      "took over {} items in {:.1f} s; {} did not fit", progress.items_moved.get(),
      progress_log_.seconds(), dropped);
  state_.phase = HandoverState::Phase::kNone;
  host_.on_filled();
  stage_ = Stage::kFilled;
}

void Taker::judge(store::Tick tick) {
  if (trouble_.empty() && channel_->has_ended()) trouble_ = "its connection ended";
  if (trouble_.empty() && channel_->silent_ticks() > kTicksBeforeGivingUp)
    trouble_ = "it does not answer";
  if (trouble_.empty()) return;
  channel_.reset();
  if (stage_ != Stage::kBeforeSwitch) {
    inflow_.go_on_alone();
    if (stage_ == Stage::kFilling) finish_filling();
    stage_ = Stage::kAlone;
    return;
  }
  // The old server may never have heard us, so we cannot go on unless it has gone.
  if (troubled_at_ == 0) troubled_at_ = tick;
  lifeline_.listen();
  if (lifeline_.proves_other_has_gone()) {
    log(Level::kWarning, "the old server has gone before it handed over; starting with no items");
    ++state_.failures;
    service_.store.flush();  // Of the rules that came for its disk.
    host_.on_filled();
    stage_ = Stage::kAlone;
  } else if (lifeline_.has_ended() || tick > troubled_at_ + kTicksBeforeGoingOnAlone) {
    stage_ = Stage::kRefused;
  }
}

}  // namespace cuckood::server
