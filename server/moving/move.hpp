#pragma once

#include "server/moving/census.hpp"
#include "server/moving/fill.hpp"
#include "server/moving/gate.hpp"
#include "server/service/service.hpp"

namespace cuckood::server::moving {

// A move in from a live memcached: its phases, and the orders that change them. Nothing here
// blocks. For one thread at a time.
class Move {
 public:
  // The service must outlive it, and no session may outlive it. `login` is as for Link.
  Move(Service& service, store::Waker wake, std::function<Dialled()> dial, std::string login);
  ~Move();
  Move(const Move&) = delete;
  Move& operator=(const Move&) = delete;

  // To be called when it has been woken, when a link is ready, and in each tick. Returns when else.
  std::optional<Instant> step(Instant now);
  // The part of a step that sends the sessions' exchanges. Returns false if a step must follow.
  [[nodiscard]] bool send();
  // kNone until it has met memcached. No session may begin before that.
  [[nodiscard]] Phase phase() const { return gate_.stage().phase; }
  [[nodiscard]] const Source& source() const { return source_; }

 private:
  // How far the first order is.
  enum class Step : std::uint8_t { kNotBegun, kLooking, kClosingGate, kAwaitingReplies, kMarking };

  void meet(store::Tick tick);
  void read_mark(std::string_view mark, bool is_writer_connected);
  void pass_exchanges_on();
  std::optional<Instant> fill(Instant now);

  // These return true if the order has got further.
  bool advance(Order& order, store::Tick tick);
  bool begin(Order& order, store::Tick tick);
  bool judge_other_clients(Order& order, store::Tick tick);
  bool answer(std::string refusal = {});
  bool complete(const Order& order);
  void enter(Phase phase);
  void take_keys(const Figures& figures);

  Service& service_;
  store::Store& store_ = service_.store;
  Gate gate_;
  Progress& progress_ = gate_.progress;
  Source source_;
  Census census_{store_, source_, progress_};
  std::optional<Fill> fill_;
  Instant fill_began_;

  store::Tick met_at_ = 0;
  store::Tick mark_read_at_ = 0;
  std::optional<Phase> first_phase_;

  std::deque<std::shared_ptr<Order>> orders_;
  Step step_ = Step::kNotBegun;
  store::Tick began_at_ = 0;
  store::Tick looked_at_ = 0;
  std::uint64_t look_ = 0;
  std::optional<std::uint64_t> other_commands_before_;
  std::shared_ptr<std::optional<Figures>> figures_;  // Once all earlier requests are answered.
};

}  // namespace cuckood::server::moving
