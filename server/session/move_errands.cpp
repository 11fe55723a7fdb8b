#include "server/session/move_errands.hpp"

#include "server/moving/translation.hpp"

namespace cuckood::server {
namespace {

class AwaitedGate final : public Pending {
 public:
  AwaitedGate(moving::Gate& gate, const Waker& wake) : gate_{gate}, listener_{gate.opened, wake} {}
  store::Wait wait(store::Now /*now*/) override {
    return gate_.stage().is_changing ? store::kUntilWoken : std::nullopt;
  }
  bool step(Turn& /*turn*/) override { return false; }

 private:
  const moving::Gate& gate_;
  const store::Signal::Listener listener_;
};

template <class Errand>
class AwaitedErrand : public Pending {
 public:
  AwaitedErrand(moving::Gate& gate, std::shared_ptr<Errand> errand, const Waker& wake)
      : errand_{std::move(errand)}, listener_{errand_->news, wake} {
    gate.submit(errand_);
  }
  store::Wait wait(store::Now /*now*/) override {
    return errand_->is_over() ? std::nullopt : store::kUntilWoken;
  }
  bool step(Turn& /*turn*/) override { return false; }

 protected:
  const std::shared_ptr<Errand> errand_;

 private:
  const store::Signal::Listener listener_;
};

class AwaitedOrder final : public AwaitedErrand<moving::Order> {
 public:
  using AwaitedErrand::AwaitedErrand;
  bool step(Turn& turn) override {
    const std::string& refusal = errand_->refusal;
    const std::string line = refusal.empty() ? "OK\r\n" : "SERVER_ERROR " + refusal + "\r\n";
    turn.output.extend_to(std::ranges::copy(line, turn.output.end()).out);
    return false;
  }
};

}  // namespace

protocol::Status move_forbids(const protocol::Command& command, const Service& service,
                              moving::Phase phase) {
  using enum protocol::Status;
  using protocol::Verb;
  if (command.has_key()) {
    const bool is_relayed = phase == moving::Phase::kFollowing;
    // memcached would give a reader the claim on a stale item.
    if (is_relayed && command.is_narrowed && command.dialect == protocol::Dialect::kMeta)
      return kNotDuringMove;
    return (is_relayed ? moving::can_be_sent(command) : moving::can_be_named(command.key))
               ? kOk
               : kNotForMemcached;
  }
  if (command.is_narrowed) return kNotDuringMove;
  if (command.verb == Verb::kFlush)
    return service.options.allows_flush && service.move->allows_flush ? kOk : kFlushDisabled;
  const bool lacks_keys = command.verb == Verb::kDump && !service.move->progress.is_filled;
  return lacks_keys || command.verb == Verb::kDeletePrefix ? kNotDuringMove : kOk;
}

std::unique_ptr<Pending> await_gate(Service& service, const Waker& wake) {
  return std::make_unique<AwaitedGate>(*service.move, wake);
}

std::unique_ptr<Pending> give_order(Service& service, const protocol::Command& command,
                                    const Waker& wake) {
  return std::make_unique<AwaitedOrder>(*service.move, std::make_shared<moving::Order>(command),
                                        wake);
}

Clearance::Clearance(Service& service, store::Now now)
    : service_{service},
      now_{now},
      pull_{std::make_shared<moving::Pull>(service.store, service.move->progress)} {}

// Even a `set` fetches the old item, or a reader could miss it between the deletion and the write.
void Clearance::add(const protocol::Command& command) {
  if (command.verb == protocol::Verb::kFlush) pull_->flush(command);
  if (!command.has_key()) return;
  if (pull_->fetch(command.key, now_)) ++service_.move->progress.keys_pulled;
  if (command.may_change_item()) pull_->erase(command.key);
}

std::unique_ptr<Pending> Clearance::send(const Waker& wake) {
  if (!pull_->seal()) return nullptr;
  return std::make_unique<AwaitedErrand<moving::Pull>>(*service_.move, std::move(pull_), wake);
}

}  // namespace cuckood::server
