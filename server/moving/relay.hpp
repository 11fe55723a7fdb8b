#pragma once

#include <mutex>

#include "server/moving/exchange.hpp"
#include "server/service/transfer_budget.hpp"

namespace cuckood::server::moving {

// One client's commands on their way to memcached, and the replies on their way back. The request
// must end with `mn`, by which it is known that the link is still in step.
class Relay final : public Exchange, public Errand {
 public:
  Relay(store::Store& store, const TransferBudget& transfers)
      : Exchange{store}, transfers_{transfers}, replies_{store} {}

  // These are for the session. The first appends to `text`, and returns false if nothing had come.
  // Once it is over, no more comes.
  bool take(std::string& text, std::size_t most_bytes);
  [[nodiscard]] bool has_replies() const;
  [[nodiscard]] bool holds_pages() const;
  void abandon();

  bool take_line(std::string_view line) override;
  void take_value(std::string_view bytes) override { arrived_ += bytes; }
  void pause() override;
  [[nodiscard]] bool can_take_more() const override {
    return !transfers_.is_tight() || !holds_pages() || is_over();
  }
  void give_up(HeldBytes& owed) override {
    if (!is_over()) owed.append(owed_if_unanswered);
    end();
  }

  // Clients seldom repeat a write that has failed, so the old value must not outlive the outage.
  std::string owed_if_unanswered;

 private:
  const TransferBudget& transfers_;
  std::size_t answered_ = 0;
  std::string arrived_;

  mutable std::mutex mutex_;  // Guards the rest.
  HeldBytes replies_;
  bool is_abandoned_ = false;
};

}  // namespace cuckood::server::moving
