#pragma once

#include "server/handover/channel.hpp"
#include "server/handover/lifeline.hpp"
#include "server/handover/progress_log.hpp"

namespace cuckood::server {

// The old server's part in a handover, from the end of the meeting on. For one thread, except where
// noted.
class Giver {
 public:
  enum class Stage : std::uint8_t {
    kBeforeSwitch,  // It serves as usual.
    kFilling,
    kFilled,
    // These are final.
    kMayResume,  // The successor never had the keys, or is known to have gone.
    kLost,       // The successor may have them, and cannot be reached.
  };

  struct Host {
    Waker wake;
    // Returns once no command is running that began before the keys were given up.
    std::function<void()> interrupt_workers;
    std::function<bool()> has_a_tunnel_ended;
  };

  Giver(Service& service, Channel channel, Lifeline& lifeline, Host host);

  // Returns false if it must wait for a socket, for `wake` or for the next tick.
  bool step();
  // Thread-safe.
  [[nodiscard]] Stage stage() const { return stage_; }
  // Makes the server the owner again. Before the switch, that is allowed at any time.
  void resume();

 private:
  bool exchange(store::Tick tick);
  void take(Frame frame);
  void switch_over();
  [[nodiscard]] std::string_view find_trouble(store::Tick tick) const;
  void judge(store::Tick tick);
  void end(Stage stage, Level level, std::string_view what_follows);

  Service& service_;
  HandoverState& state_ = service_.handover;
  Channel channel_;
  Lifeline& lifeline_;
  const Host host_;
  std::unique_ptr<store::handover::Outflow> outflow_;
  std::optional<ProgressLog> progress_log_;
  std::atomic<Stage> stage_ = Stage::kBeforeSwitch;
  store::Tick switch_by_;
  std::string trouble_;
  store::Tick troubled_at_ = 0;
};

}  // namespace cuckood::server
