#pragma once

#include <list>

#include "server/handover/giver.hpp"
#include "server/handover/pump.hpp"
#include "server/handover/taker.hpp"
#include "server/handover/tunnel.hpp"
#include "server/handover/visit.hpp"

// The two sides of a handover, each with a thread for the items and one for each tunnel.

namespace cuckood::server {

using Adopt = std::function<void(Traveller)>;

class RunningTunnel final : private Tunnel::Host {
 public:
  RunningTunnel(Service& service, Channel channel, Tunnel::Side side, Adopt adopt = nullptr);

 private:
  void watch(int socket, Tunnel::Id id) override { pump.watch(socket, id); }
  Pair make_pair(const std::string& address) override;
  void adopt(Traveller traveller) override { adopt_(std::move(traveller)); }

  const Adopt adopt_;

 public:
  Pump pump;
  Tunnel tunnel;

 private:
  std::jthread thread_;
};

class HandingOver {
 public:
  // `note_change` is called on another thread when the stage has changed.
  HandingOver(Service& service, Links links, std::function<void()> interrupt_workers,
              std::function<void()> note_change);

  void start();
  // Thread-safe.
  void send(Traveller traveller);
  void drain();
  [[nodiscard]] bool has_clients() const;
  [[nodiscard]] Giver::Stage stage() const { return giver_.stage(); }
  // Ends the threads. Returns true if the server is the owner again.
  bool finish();

  const std::uint8_t flags;  // Those of a Join.

 private:
  const std::unique_ptr<SocketLifeline> lifeline_;
  const std::function<void()> note_change_;
  Pump pump_;
  std::deque<RunningTunnel> tunnels_;
  std::atomic<std::size_t> sent_{0};
  Giver giver_;
  std::jthread thread_;
};

class TakingOver {
 public:
  // Asks for the keys, and returns when the server may start serving. No other thread may use the
  // store meanwhile. Throws StartError if it must not.
  TakingOver(Service& service, Predecessor old, bool shares_disk, std::function<void()> on_filled);

  // `adopt` and `note_change` are called on other threads.
  void start(const Adopt& adopt, std::function<void()> note_change);
  // Ends the threads.
  void stop() { thread_ = {}, tunnels_.clear(); }
  [[nodiscard]] bool is_alone() const { return taker_.stage() == Taker::Stage::kAlone; }
  [[nodiscard]] bool is_filling() const { return taker_.stage() == Taker::Stage::kFilling; }
  // Whether the old server has gone, and all that it sent has been taken. For one thread.
  [[nodiscard]] bool is_over();
  // The old server will never take the keys back.
  void forbid_return() { lifeline_->say(Lifeline::kStayAway); }
  // It does so when this has gone. For a server that has stopped for good.
  void invite_return() { lifeline_->step_down(); }
  void shut_predecessor_down() { taker_.shut_predecessor_down(); }

 private:
  std::chrono::milliseconds step();

  Service& service_;
  const std::unique_ptr<SocketLifeline> lifeline_;
  std::vector<Channel> channels_;
  Pump pump_;
  Taker taker_;
  std::deque<RunningTunnel> tunnels_;
  std::optional<store::Tick> alone_since_;
  std::jthread thread_;
};

}  // namespace cuckood::server
