#pragma once

#include "protocol/model/command.hpp"
#include "server/moving/exchange.hpp"
#include "server/moving/progress.hpp"

namespace cuckood::server::moving {

// An operator's `move` command.
class Order final : public Errand {
 public:
  explicit Order(const protocol::Command& command)
      : what{command.mode}, is_forced{command.is_forced}, items_per_second{command.amount} {}

  // With no reason, it has been done.
  void answer(std::string reason = {}) {
    refusal = std::move(reason);
    end();
  }

  const protocol::Mode what;
  const bool is_forced;
  const std::uint64_t items_per_second;  // 0 for no limit.
  std::string refusal;
};

struct Stage {
  Phase phase = Phase::kNone;
  bool is_changing = false;  // If so, no command may start.
  // What a session has done in memcached for commands that it has yet to run holds for one number.
  std::uint16_t number = 0;

  [[nodiscard]] bool is_under_way() const {
    return phase == Phase::kFollowing || phase == Phase::kCutOver;
  }
};

// Where sessions meet a move from memcached: they learn its stage here, and leave it their errands.
// Thread-safe.
class Gate {
 public:
  // Until a move has finished, its phase does not change while one of these lasts.
  class Pass {
   public:
    explicit Pass(Gate* gate) {
      if (gate != nullptr) [[unlikely]]
        enter(*gate);
    }
    ~Pass() {
      if (gate_ != nullptr) [[unlikely]]
        leave();
    }
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;

    Stage stage;

   private:
    void enter(Gate& gate);
    void leave();

    Gate* gate_ = nullptr;
  };

  // `wake` has the move take a step.
  Gate(store::Store& store, store::Waker wake_move) : wake{std::move(wake_move)}, store_{store} {}

  [[nodiscard]] Stage stage() const { return stage_; }
  void submit(std::shared_ptr<Exchange> exchange);
  void submit(std::shared_ptr<Order> order);

  const store::Waker wake;
  // Called with the first of the exchanges that wait. Set before serving starts.
  store::Waker send_soon = wake;
  store::Signal opened;
  Progress progress;
  std::atomic<bool> allows_flush{true};  // Unless memcached does not.

  // The rest are for the move's thread.
  [[nodiscard]] std::vector<std::shared_ptr<Exchange>> take_exchanges();
  [[nodiscard]] std::vector<std::shared_ptr<Order>> take_orders();
  // Returns true once no session is in a turn that began before the first call.
  [[nodiscard]] bool close();
  // With kFinished, exchanges are given up from now on.
  void open(Phase phase);

 private:
  store::Store& store_;
  std::atomic<Stage> stage_{};
  std::atomic<std::uint32_t> passes_{0};

  std::mutex mutex_;  // Guards the rest.
  std::vector<std::shared_ptr<Exchange>> exchanges_;
  std::vector<std::shared_ptr<Order>> orders_;
};

}  // namespace cuckood::server::moving
