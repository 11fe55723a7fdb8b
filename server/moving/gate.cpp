#include "server/moving/gate.hpp"

namespace cuckood::server::moving {

// Each side announces itself before it looks for the other, so one of them sees the other.
void Gate::Pass::enter(Gate& gate) {
  stage = gate.stage_;
  if (!stage.is_under_way() || stage.is_changing) return;
  gate_ = &gate;
  ++gate.passes_;
  stage = gate.stage_;
}

void Gate::Pass::leave() {
  if (--gate_->passes_ == 0 && gate_->stage().is_changing) gate_->wake();
}

bool Gate::close() {
  Stage closed = stage_;
  closed.is_changing = true;
  stage_ = closed;
  return passes_ == 0;
}

void Gate::open(Phase phase) {
  stage_ = {phase, false, static_cast<std::uint16_t>(stage().number + 1)};
  opened.notify();
}

void Gate::submit(std::shared_ptr<Exchange> exchange) {
  std::unique_lock lock{mutex_};
  if (stage().phase == Phase::kFinished) {
    lock.unlock();
    HeldBytes forgiven{store_};
    return exchange->give_up(forgiven);
  }
  exchanges_.push_back(std::move(exchange));
  const bool is_first = exchanges_.size() == 1;
  lock.unlock();
  if (is_first) send_soon();
}

void Gate::submit(std::shared_ptr<Order> order) {
  const std::scoped_lock lock{mutex_};
  orders_.push_back(std::move(order));
  wake();
}

std::vector<std::shared_ptr<Exchange>> Gate::take_exchanges() {
  const std::scoped_lock lock{mutex_};
  return std::exchange(exchanges_, {});
}

std::vector<std::shared_ptr<Order>> Gate::take_orders() {
  const std::scoped_lock lock{mutex_};
  return std::exchange(orders_, {});
}

}  // namespace cuckood::server::moving
