#pragma once

#include "server/handover/channel.hpp"
#include "server/handover/lifeline.hpp"
#include "server/handover/progress_log.hpp"

namespace cuckood::server {

// The successor's part in a handover, from the end of the meeting on. It starts by asking for the
// keys. For one thread, except where noted.
class Taker {
 public:
  enum class Stage : std::uint8_t {
    kBeforeSwitch,  // Nothing else may use the store.
    kFilling,
    kFilled,  // With all that it will get. The old server may still relay.
    // These are final.
    kAlone,    // It owns the keys, and the old server has gone or been given up.
    kRefused,  // It never had them, and the old server may still.
  };

  struct Host {
    Waker wake;
    // As Pacer::window().
    std::function<std::size_t(std::uint64_t, std::chrono::nanoseconds)> window;
    std::function<void()> on_filled;  // Before the old server is told that it may go.
  };

  Taker(Service& service, Channel channel, Lifeline& lifeline, store::handover::Switch terms,
        Host host);
  ~Taker() { inflow_.go_on_alone(); }

  enum class Next : std::uint8_t { kAtOnce, kInAMoment, kWhenWoken };  // Or in the next tick.
  Next step();
  // These two are thread-safe.
  [[nodiscard]] Stage stage() const { return stage_; }
  void shut_predecessor_down() { wants_shutdown_ = true, host_.wake(); }
  // Why it was refused.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }

 private:
  Next exchange(store::Tick tick);
  void judge(store::Tick tick);
  void finish_filling();

  Service& service_;
  HandoverState& state_ = service_.handover;
  store::handover::Inflow& inflow_ = service_.store.inflow();
  std::optional<Channel> channel_;  // Until it fails.
  Lifeline& lifeline_;
  const Host host_;
  ProgressLog progress_log_{service_};
  std::atomic<Stage> stage_ = Stage::kBeforeSwitch;
  std::atomic<bool> wants_shutdown_{false};
  bool has_said_finished_ = false;
  std::string trouble_;
  store::Tick troubled_at_ = 0;
};

}  // namespace cuckood::server
