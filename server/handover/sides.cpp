#include "server/handover/sides.hpp"

#include <sys/socket.h>

#include "server/handover/pacer.hpp"

namespace cuckood::server {
namespace {

constexpr std::chrono::milliseconds kNoWait{0};

Channel watched(Pump& pump, Channel channel) {
  pump.watch(channel.socket());
  return channel;
}

}  // namespace

RunningTunnel::RunningTunnel(Service& service, Channel channel, Tunnel::Side side, Adopt adopt)
    : adopt_{std::move(adopt)},
      tunnel{service, watched(pump, std::move(channel)), side, *this},
      thread_{pump.run(
          "tunnel", [this] { return tunnel.step() ? kNoWait : Pump::kLongestWait; },
          std::bind_front(&Tunnel::note_ready, &tunnel))} {}

Tunnel::Host::Pair RunningTunnel::make_pair(const std::string& /*address*/) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return {};
  return {Descriptor{ends[0]}, std::make_unique<SocketTransport>(ends[0]), Descriptor{ends[1]}};
}

HandingOver::HandingOver(Service& service, Links links, std::function<void()> interrupt_workers,
                         std::function<void()> note_change)
    : flags{links.flags},
      lifeline_{std::move(links.lifeline)},
      note_change_{std::move(note_change)},
      giver_{service,
             watched(pump_, std::move(links.channels.front())),
             *lifeline_,
             {[this] { pump_.wake(); }, std::move(interrupt_workers),
              [this] {
                return std::ranges::any_of(tunnels_,
                                           [](auto& each) { return each.tunnel.has_ended(); });
              }}} {
  service.handover.is_in_place = links.is_in_place();
  pump_.watch(lifeline_->socket());
  for (Channel& channel : std::span{links.channels}.subspan(1))
    tunnels_.emplace_back(service, std::move(channel), Tunnel::Side::kOldServer);
}

void HandingOver::start() {
  thread_ = pump_.run("handover", [this] {
    const Giver::Stage before = giver_.stage();
    const bool has_more = giver_.step();
    if (giver_.stage() != before) note_change_();
    return has_more ? kNoWait : Pump::kLongestWait;
  });
}

void HandingOver::send(Traveller traveller) {
  RunningTunnel& chosen = tunnels_[sent_++ % tunnels_.size()];
  chosen.tunnel.add(std::move(traveller));
  chosen.pump.wake();
}

void HandingOver::drain() {
  for (RunningTunnel& each : tunnels_) each.tunnel.drain(), each.pump.wake();
}

bool HandingOver::has_clients() const {
  return !std::ranges::all_of(tunnels_, [](auto& each) { return each.tunnel.is_empty(); });
}

bool HandingOver::finish() {
  thread_ = {};
  tunnels_.clear();
  const bool may_resume =
      stage() == Giver::Stage::kBeforeSwitch || stage() == Giver::Stage::kMayResume;
  if (may_resume) giver_.resume();
  return may_resume;
}

TakingOver::TakingOver(Service& service, Predecessor old, bool shares_disk,
                       std::function<void()> on_filled)
    : service_{service},
      lifeline_{std::move(old.links.lifeline)},
      channels_{std::move(old.links.channels)},
      taker_{service,
             watched(pump_, std::move(channels_.front())),
             *lifeline_,
             {shares_disk},
             {[this] { pump_.wake(); },
              [pacer = Pacer{old.round_trip}](auto bytes, auto pull) mutable {
                return pacer.window(bytes, pull, Pacer::Stopwatch::now());
              },
              std::move(on_filled)}} {
  pump_.watch(lifeline_->socket());
  for (auto wait = kNoWait; taker_.stage() == Taker::Stage::kBeforeSwitch; wait = step())
    pump_.wait(wait);
  if (taker_.stage() != Taker::Stage::kRefused) return;
  invite_return();
  throw StartError{fmt::format("cannot take over from {}, since {}",
                               in_quotes(service.options.take_over.text), taker_.trouble())};
}

std::chrono::milliseconds TakingOver::step() {
  const Taker::Next next = taker_.step();
  return next == Taker::Next::kAtOnce      ? kNoWait
         : next == Taker::Next::kInAMoment ? std::chrono::milliseconds{1}
                                           : Pump::kLongestWait;
}

void TakingOver::start(const Adopt& adopt, std::function<void()> note_change) {
  for (Channel& channel : std::span{channels_}.subspan(1))
    tunnels_.emplace_back(service_, std::move(channel), Tunnel::Side::kSuccessor, adopt);
  thread_ = pump_.run("handover", [this, note_change = std::move(note_change)] {
    const Taker::Stage before = taker_.stage();
    const std::chrono::milliseconds wait = step();
    if (taker_.stage() != before) note_change();
    return wait;
  });
}

// The last connections that were passed may still be in a tunnel.
bool TakingOver::is_over() {
  if (taker_.stage() != Taker::Stage::kAlone) return false;
  const store::Now now = service_.clock.read();
  if (!alone_since_) alone_since_ = now.tick;
  return now.seconds_since(*alone_since_) >= 2 ||
         std::ranges::all_of(tunnels_, [](auto& each) { return each.tunnel.has_ended(); });
}

}  // namespace cuckood::server
