#include "server/handover/giver.hpp"

namespace cuckood::server {
namespace {

using Phase = HandoverState::Phase;
using store::kTicksPerSecond;

// The successor may have large files to make before it asks for the keys.
constexpr store::Tick kTicksToGetReady = 60 * kTicksPerSecond;
constexpr store::Tick kTicksToSettleDisk = 10 * kTicksPerSecond;
// Relayed clients wait this long for a successor that has been paused, or whose host has gone.
constexpr store::Tick kMostSilentTicks = 5 * kTicksPerSecond;
// A process that dies closes its links one after another.
constexpr store::Tick kTicksToHearLifeline = 2 * kTicksPerSecond;

}  // namespace

Giver::Giver(Service& service, Channel channel, Lifeline& lifeline, Host host)
    : service_{service},
      channel_{std::move(channel)},
      lifeline_{lifeline},
      host_{std::move(host)},
      switch_by_{service.clock.read().tick + kTicksToGetReady} {}

bool Giver::step() {
  if (stage_ >= Stage::kMayResume) return false;
  const store::Tick tick = service_.clock.read().tick;
  bool has_more = false;
  try {
    has_more = exchange(tick);
  } catch (const std::exception& error) {
    trouble_ = error.what();
  }
  // What the successor said before it went is taken first.
  if (!has_more || !trouble_.empty()) judge(tick);
  return has_more;
}

bool Giver::exchange(store::Tick tick) {
  bool has_worked = channel_.receive();
  while (const std::optional<Frame> frame = channel_.next()) {
    if (trouble_.empty()) take(*frame);
  }
  if (!trouble_.empty() || channel_.has_ended()) return has_worked;
  if (stage_ == Stage::kBeforeSwitch && outflow_ && outflow_->is_ready()) switch_over();
  if (stage_ != Stage::kBeforeSwitch && channel_.has_room())
    has_worked |= outflow_->step(channel_.out);
  if (stage_ == Stage::kFilling) progress_log_->log_if_due("handing over");
  if (outflow_) channel_.keep_alive(tick);
  return channel_.send() || has_worked;
}

void Giver::take(Frame frame) {
  using store::handover::Kind;
  const auto kind = frame.kind<Kind>();
  if (!outflow_) {
    if (kind != Kind::kSwitch) throw store::Malformed{};
    outflow_ =
        service_.store.outflow(frame.take<store::handover::Switch>(), state_.progress, host_.wake);
    switch_by_ = service_.clock.read().tick + kTicksToSettleDisk;
  } else if (kind == Kind::kShutDown) {
    if (service_.options.allows_shutdown) service_.request_shutdown();
  } else if (kind == Kind::kFinished && stage_ == Stage::kFilling && outflow_->has_ended()) {
    log(Level::kInfo, "handed over {} items in {:.1f} s{}", state_.progress.items_moved.get(),
        progress_log_->seconds(), state_.is_in_place ? "" : "; relaying until told to stop");
    state_.phase = Phase::kRelaying;
    stage_ = Stage::kFilled;
  } else {
    outflow_->take(frame);
  }
}

void Giver::switch_over() {
  state_.has_given_up_keys = true;
  stage_ = Stage::kFilling;
  host_.interrupt_workers();
  outflow_->start(channel_.out);
  channel_.send();
  state_.phase = Phase::kHandingOver;
  progress_log_.emplace(service_);
  log(Level::kInfo, "the successor owns the keys now; handing over {} items",
      state_.progress.items_left.get());
}

std::string_view Giver::find_trouble(store::Tick tick) const {
  if (channel_.has_ended() || host_.has_a_tunnel_ended()) return "its connection ended";
  if (stage_ == Stage::kBeforeSwitch && tick > switch_by_)
    return outflow_ ? "our disk did not finish writing" : "it was not ready in time";
  return channel_.silent_ticks() > kMostSilentTicks ? "it does not answer" : "";
}

void Giver::judge(store::Tick tick) {
  if (trouble_.empty()) trouble_ = find_trouble(tick);
  if (trouble_.empty()) return;
  if (stage_ == Stage::kBeforeSwitch)
    return end(Stage::kMayResume, Level::kWarning, "nothing has changed here");
  if (troubled_at_ == 0) troubled_at_ = tick;
  lifeline_.listen();
  if (lifeline_.proves_other_has_gone() && channel_.has_ended()) {
    end(Stage::kMayResume, Level::kWarning,
        lifeline_.has_heard(Lifeline::kItemsAreVoid)
            ? "it has gone, so this server takes its clients back, with no items"
            : "it has gone, so this server takes its clients back, with the items that are left");
  } else if (lifeline_.has_heard(Lifeline::kStayAway) ||
             tick > troubled_at_ + kTicksToHearLifeline ||
             (lifeline_.has_ended() && !lifeline_.proves_other_has_gone())) {
    end(Stage::kLost, Level::kError, "it may still own the keys, so this server stops serving");
  }
}

void Giver::end(Stage stage, Level level, std::string_view what_follows) {
  log(level, "lost the successor, since {}: {}", trouble_, what_follows);
  ++state_.failures;
  stage_ = stage;
}

void Giver::resume() {
  if (outflow_) outflow_->take_back(lifeline_.has_heard(Lifeline::kItemsAreVoid));
  outflow_.reset();
  state_.phase = Phase::kNone;
  state_.has_given_up_keys = false;
}

}  // namespace cuckood::server
