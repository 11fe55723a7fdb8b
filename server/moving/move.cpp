#include "server/moving/move.hpp"

#include <fmt/ranges.h>

#include "server/os/log.hpp"

namespace cuckood::server::moving {
namespace {

using Mark = Source::Mark;
using protocol::Mode;
using store::kTicksPerSecond;

// How long memcached is watched for other clients before a cut-over.
constexpr store::Tick kTicksToWatch = kTicksPerSecond;
// How long the connections of a server that has ended may linger there.
constexpr store::Tick kTicksToLinger = 2 * kTicksPerSecond;

std::string name_some(std::span<const std::string> addresses) {
  constexpr std::size_t kMostNamed = 8;
  const std::size_t named = std::min(addresses.size(), kMostNamed);
  const std::string list = in_quotes(fmt::to_string(fmt::join(addresses.first(named), ", ")));
  return list.substr(1, list.size() - 2) +
         (named < addresses.size() ? fmt::format(" and {} more", addresses.size() - named) : "");
}

}  // namespace

Move::Move(Service& service, store::Waker wake, std::function<Dialled()> dial, std::string login)
    : service_{service},
      gate_{service.store, std::move(wake)},
      source_{service.store, gate_.progress, std::move(dial), std::move(login)} {
  service.move = &gate_;
}

// NOLINTNEXTLINE(bugprone-exception-escape): only if there is no memory for a line.
Move::~Move() {
  service_.move = nullptr;
  if (!source_.may_mislead()) return;
  log(Level::kError,
      "memcached has missed writes, and may not know it: flush it before any server follows it "
      "again");
}

std::optional<Instant> Move::step(Instant now) {
  const store::Tick tick = service_.clock.read().tick;
  std::ranges::move(gate_.take_orders(), std::back_inserter(orders_));
  pass_exchanges_on();
  bool has_more = source_.step(tick);
  if (phase() == Phase::kNone) meet(tick);
  while (!orders_.empty() && advance(*orders_.front(), tick)) has_more = true;
  if (!gate_.stage().is_under_way()) return has_more ? std::optional{now} : std::nullopt;
  census_.step(tick);
  const std::optional<Instant> fill_at = fill(now);
  return source_.write() || has_more ? now : fill_at;
}

bool Move::send() {
  if (!source_.answers()) return false;
  pass_exchanges_on();
  source_.write();
  return !source_.write();
}

void Move::pass_exchanges_on() {
  for (auto& exchange : gate_.take_exchanges()) source_.send(std::move(exchange));
}

std::optional<Instant> Move::fill(Instant now) {
  if (!fill_ || gate_.stage().is_changing) return std::nullopt;
  if (fill_began_ == Instant{}) fill_began_ = now;
  const std::optional<Instant> again_at = fill_->step(now);
  if (!fill_->is_done()) return again_at;
  fill_.reset();
  progress_.items_left = 0;
  progress_.is_filled = true;
  log(progress_.items_dropped != 0 ? Level::kWarning : Level::kInfo,
      "filled from memcached: {} items in {:.1f} s; {} did not fit", progress_.items_moved.load(),
      std::chrono::duration<double>{now - fill_began_}.count(), progress_.items_dropped.load());
  return std::nullopt;
}

// The clients are listed first: if the writer of the mark has gone by then, the mark is its last.
void Move::meet(store::Tick tick) {
  if (!source_.can_be_asked()) return;
  if (first_phase_) {
    if (source_.has_wanted_mark()) enter(*first_phase_);
    return;
  }
  if (std::exchange(mark_read_at_, tick) == tick) return;
  if (met_at_ == 0) met_at_ = tick;
  source_.ask(list_peers(store_, [this](std::vector<Peer> peers) {
    const auto read = [this, others = source_.without_us(std::move(peers))](std::string_view mark) {
      if (others) read_mark(mark, std::ranges::count(*others, mark, &Peer::name) != 0);
    };
    source_.ask(ask_for_value(store_, Source::kMarkKey, read));
  }));
  gate_.wake();
}

void Move::read_mark(std::string_view mark, bool is_writer_connected) {
  if (first_phase_ || (is_writer_connected && mark_read_at_ < met_at_ + kTicksToLinger)) return;
  const bool may_be_stale = mark == Source::kLeft || is_writer_connected;
  first_phase_ = may_be_stale ? Phase::kFinished : Phase::kFollowing;
  source_.want_mark(may_be_stale ? Mark::kLeft : mark.empty() ? Mark::kUntouched : Mark::kAbsent);
  if (may_be_stale) {
    log(Level::kWarning,
        "memcached has missed writes since an earlier cut-over, so this server does without it. "
        "Remove --move-from, or flush memcached to move from it again");
  } else if (!mark.empty()) {
    log(Level::kWarning, "an earlier server ended after its cut-over, so this one has gone back");
  }
}

bool Move::advance(Order& order, store::Tick tick) {
  if (step_ == Step::kNotBegun) return begin(order, tick);
  if (!source_.can_be_asked()) {
    if (order.what == Mode::kMoveStatus) return answer();
    if (order.what == Mode::kMoveFinish) return complete(order);
    source_.want_mark(phase() == Phase::kCutOver ? Mark::kOwned : Mark::kAbsent);
    if (gate_.stage().is_changing) gate_.open(phase());
    return answer("memcached cannot be asked, since " + source_.trouble());
  }
  switch (step_) {
    case Step::kLooking:
      if (!census_.has_looked(look_)) return false;
      return order.what == Mode::kMoveStatus ? answer() : judge_other_clients(order, tick);
    case Step::kClosingGate:
      if (!gate_.close()) return false;
      pass_exchanges_on();
      figures_ = std::make_shared<std::optional<Figures>>();
      source_.send(ask_for_figures(store_, [to = figures_](auto& figures) { *to = figures; }));
      step_ = Step::kAwaitingReplies;
      return true;
    case Step::kAwaitingReplies:
      if (!*figures_) return false;
      source_.want_mark(order.what == Mode::kMoveBack ? Mark::kAbsent : Mark::kOwned);
      step_ = Step::kMarking;
      return true;
    default:
      return source_.has_wanted_mark() && complete(order);
  }
}

bool Move::begin(Order& order, store::Tick tick) {
  const Phase now = phase();
  if (now == Phase::kFinished) {
    const bool is_moot = order.what == Mode::kMoveStatus || order.what == Mode::kMoveFinish;
    return answer(is_moot ? "" : "the move has finished");
  }
  if (order.what == Mode::kMoveCutOver && now == Phase::kCutOver) {
    if (fill_) fill_->items_per_second = order.items_per_second;
    return answer();
  }
  if (order.what == Mode::kMoveBack) {
    if (now == Phase::kFollowing) return answer();
    step_ = Step::kClosingGate;
  } else if (order.what == Mode::kMoveFinish) {
    if (now == Phase::kFollowing && (!order.is_forced || source_.answers()))
      return answer("cut over first");
    if (fill_ && !order.is_forced)
      return answer(
          source_.answers()
              ? "the fill has not ended"
              : "memcached does not answer; wait, or force it and lose the items that are left");
    source_.want_mark(Mark::kLeft);
    step_ = Step::kMarking;
  } else {
    began_at_ = looked_at_ = tick;
    other_commands_before_.reset();
    look_ = census_.look_soon();
    step_ = Step::kLooking;
  }
  return true;
}

bool Move::judge_other_clients(Order& order, store::Tick tick) {
  if (!other_commands_before_) other_commands_before_ = progress_.other_commands;
  if (!order.is_forced && looked_at_ < began_at_ + kTicksToWatch) {
    if (std::exchange(looked_at_, tick) == tick) return false;
    look_ = census_.look_soon();
    return true;
  }
  const std::uint64_t commands = progress_.other_commands - *other_commands_before_;
  if (!order.is_forced && !census_.lasting_clients().empty())
    return answer("memcached has other clients: " + name_some(census_.lasting_clients()));
  if (commands != 0) {
    return answer(
        fmt::format("memcached has other clients, which do not stay connected: they sent {} "
                    "commands in a second",
                    commands));
  }
  step_ = Step::kClosingGate;
  return true;
}

bool Move::answer(std::string refusal) {
  orders_.front()->answer(std::move(refusal));
  orders_.pop_front();
  step_ = Step::kNotBegun;
  return true;
}

bool Move::complete(const Order& order) {
  if (order.what == Mode::kMoveCutOver) {
    take_keys(**figures_);
    fill_.emplace(store_, source_, progress_).items_per_second = order.items_per_second;
  }
  if (order.what == Mode::kMoveBack) store_.flush();
  enter(order.what == Mode::kMoveCutOver ? Phase::kCutOver
        : order.what == Mode::kMoveBack  ? Phase::kFollowing
                                         : Phase::kFinished);
  return answer();
}

void Move::take_keys(const Figures& figures) {
  // memcached's clock starts at this, and its delayed flush comes a second early by that clock.
  constexpr std::uint64_t kFirstSecond = 60;
  const std::uint64_t its_time = figures.count("uptime") + kFirstSecond;
  if (const std::uint64_t flush_at = figures.count("oldest"); flush_at > its_time) {
    const auto seconds = std::min<std::uint64_t>(flush_at - its_time, INT32_MAX);
    store_.flush_at(store::Expiry::after(static_cast<std::uint32_t>(seconds), store_.now()));
  }
  if (figures.says("lru_crawler", "no"))  // It lists the keys.
    source_.send(
        std::make_shared<Query>(store_, "lru_crawler enable\r\n", [](auto) { return true; }));
  gate_.allows_flush = !figures.says("flush_enabled", "no");
  progress_.items_moved = progress_.items_dropped = progress_.keys_pulled = 0;
  progress_.items_left = figures.count("curr_items");
  fill_began_ = {};
}

void Move::enter(Phase next) {
  if (next != Phase::kCutOver) fill_.reset();
  if (next == Phase::kFollowing) {
    progress_.is_filled = false;
    progress_.items_left = 0;
    gate_.allows_flush = true;
  } else {
    // Our CAS values lie far above any that memcached has given or will give, and above those of an
    // earlier server. They stay below 2^53, since some clients hold them in a double.
    constexpr std::uint64_t kLead = std::uint64_t{1} << 48;
    const auto by_date = static_cast<std::uint64_t>(store_.now().unix_seconds) << 20;
    store_.skip_cas_past(std::max(source_.cas_of_mark() + kLead, by_date));
  }
  census_.begin_phase(next == Phase::kCutOver);
  // No item may arrive once a write can go ahead without its deletion.
  if (next == Phase::kFinished) source_.let_go();
  const bool is_first = phase() == Phase::kNone;
  gate_.open(next);
  if (next == Phase::kFinished) {
    pass_exchanges_on();
    source_.let_go();
    progress_.other_clients = 0;
    progress_.with_details([](Progress::Details& details) { details = {}; });
    if (is_first) return;
  }
  log(Level::kInfo, "{}",
      next == Phase::kFollowing ? "following memcached, which owns the keys"
      : next == Phase::kCutOver
          ? fmt::format("cut over: this server owns the keys, and fills {} items from memcached",
                        progress_.items_left.load())
          : "the move has finished; memcached can be stopped, and --move-from removed");
}

}  // namespace cuckood::server::moving
