#include "server/moving/source.hpp"

#include "server/moving/translation.hpp"
#include "server/os/log.hpp"

namespace cuckood::server::moving {
namespace {

// Clients wait this long for a memcached that has stalled.
constexpr store::Tick kTicksUntilLate = store::kTicksPerSecond;
// A link is kept this long, so that what it holds cannot be overtaken by another.
constexpr store::Tick kTicksUntilLost = 10 * store::kTicksPerSecond;

}  // namespace

Source::Source(store::Store& store, Progress& progress, std::function<Dialled()> dial,
               std::string login)
    : store_{store}, progress_{progress}, dial_{std::move(dial)}, login_{std::move(login)} {}

bool Source::step(store::Tick tick) {
  bool has_moved = false;
  for (std::optional<Link>* link : {&main_, &second_, &listing_})
    has_moved |= *link && (*link)->step(tick);
  if (listing_ && listing_->is_ready()) last_listing_name_ = listing_->name();
  has_let_go_ ? say_farewell(tick) : keep_in_touch(tick);
  repay();
  write_mark();
  return has_moved;
}

void Source::keep_in_touch(store::Tick tick) {
  if (main_ && (!main_->trouble().empty() || main_->silent_ticks() > kTicksUntilLost)) {
    lose_touch(main_->trouble().empty() ? "it does not answer" : main_->trouble());
    main_->discard_unsent();
    main_.reset();
    ++failures_in_a_row_;
  } else if (is_in_touch_ && main_->silent_ticks() > kTicksUntilLate) {
    lose_touch("it does not answer");
  } else if (!is_in_touch_ && main_ && main_->is_ready() && main_->exchanges() == 0) {
    if (progress_.outages != 0) log(Level::kInfo, "memcached answers again");
    progress_.is_memcached_up = is_in_touch_ = true;
    failures_in_a_row_ = 0;
  }
  // While memcached is away, the second link may still have the mark to deliver.
  if (second_ && (!second_->trouble().empty() ||
                  (is_owed_nothing() && second_->silent_ticks() > kTicksUntilLost))) {
    if (is_in_touch_ && !second_->trouble().empty()) trouble_ = second_->trouble();
    drop_second_link();
  }
  const bool lacks_second = !second_ && is_in_touch_;
  if (main_ && !lacks_second) return;
  if (std::exchange(dialled_at_[main_ ? 1 : 0], tick) != tick)
    (main_ ? second_ : main_).emplace(store_, dial_(), login_).write();
}

void Source::drop_second_link() {
  second_->discard_unsent();
  second_.reset();
  last_mark_request_.clear();
  marks_under_way_ = 0;
}

// A memcached that stays away for an hour is taken to have been stopped.
void Source::say_farewell(store::Tick tick) {
  constexpr std::size_t kMostDials = 3600;
  has_said_farewell_ |= second_ && second_->is_ready() && is_mark_written();
  if (second_ && (has_said_farewell_ || !second_->trouble().empty())) drop_second_link();
  if (second_ || has_said_farewell_ || failures_in_a_row_ > kMostDials ||
      tick < dialled_at_[1] + store::kTicksPerSecond)
    return;
  dialled_at_[1] = tick;
  ++failures_in_a_row_;
  second_.emplace(store_, dial_(), login_).write();
}

bool Source::may_mislead() const {
  return has_let_go_ ? !has_said_farewell_ : !owed_.empty() || last_repayment_;
}

void Source::lose_touch(std::string why) {
  trouble_ = std::move(why);
  if (std::exchange(is_in_touch_, false)) {
    log(Level::kError, "lost touch with memcached, since {}", trouble_);
    progress_.is_memcached_up = false;
    ++progress_.outages;
  }
  ++era_;
  write_mark();
  main_->give_up(owed_);
}

void Source::send(std::shared_ptr<Exchange> exchange) {
  if (answers()) {
    commands_ += exchange->commands;
    return main_->send(std::move(exchange));
  }
  exchange->give_up(owed_);
  if (owed_.size() <= store_.limit_bytes() / 8) return;
  log(Level::kWarning, "memcached has missed so many writes that it will be flushed");
  owed_.consume(owed_.size());
  owed_.append("flush_all\r\n");
}

void Source::repay() {
  while (is_in_touch_ && !owed_.empty() && main_->exchanges() < 2) {
    last_repayment_ = std::make_shared<Pull>(store_, progress_);
    last_repayment_->repeat(owed_.take_lines());
    if (last_repayment_->seal()) main_->send(last_repayment_);
    ++era_;
  }
  if (last_repayment_ && last_repayment_->is_over()) last_repayment_.reset();
}

void Source::ask(std::shared_ptr<Exchange> query) {
  if (second_ && second_->is_ready()) second_->send(std::move(query));
}

bool Source::can_be_asked() const {
  return answers() && second_ && second_->is_ready() && second_->silent_ticks() <= kTicksUntilLate;
}

std::string Source::mark_request() const {
  if (wanted_mark_ == Mark::kUntouched) return {};
  if (wanted_mark_ == Mark::kAbsent) return fmt::format("md {}\r\n", kMarkKey);
  const std::string_view value =
      wanted_mark_ == Mark::kOwned && is_owed_nothing() ? second_->name() : kLeft;
  return fmt::format("ms {} {} c\r\n{}\r\n", kMarkKey, value.size(), value);
}

void Source::write_mark() {
  if (!second_ || !second_->is_ready()) return;
  const std::string request = mark_request();
  if (request == std::exchange(last_mark_request_, request) || request.empty()) return;
  const auto take = [this](std::string_view line) {
    const protocol::Result result = result_of(line);
    if (result.status == protocol::Status::kOutOfMemory)
      throw BadReply{
          fmt::format("it has no room for the item {}; raise its cache_memlimit", kMarkKey)};
    if (protocol::is_error(result.status)) throw BadReply::of(line);
    cas_of_mark_ = result.cas;
    --marks_under_way_;
    ++era_;
    return true;
  };
  ++marks_under_way_;
  second_->send(std::make_shared<Query>(store_, request, take));
  second_->write();
}

bool Source::has_wanted_mark() const { return can_be_asked() && is_mark_written(); }

Link* Source::listing_link() {
  constexpr store::Tick kMostSilentTicks = 60 * store::kTicksPerSecond;
  if (!listing_) listing_.emplace(store_, dial_(), login_).write();
  const bool has_failed =
      !listing_->trouble().empty() || listing_->silent_ticks() > kMostSilentTicks;
  if (has_failed)
    throw BadReply{listing_->trouble().empty() ? "it does not answer" : listing_->trouble()};
  return listing_->is_ready() ? &*listing_ : nullptr;
}

std::optional<std::vector<Peer>> Source::without_us(std::vector<Peer> peers) const {
  std::set<std::string_view> ours{last_listing_name_};
  for (const std::optional<Link>* link : {&main_, &second_, &listing_}) {
    if (*link && (*link)->name().empty()) return std::nullopt;
    if (*link) ours.insert((*link)->name());
  }
  std::erase_if(peers, [&](const Peer& peer) { return ours.contains(peer.name); });
  return peers;
}

void Source::let_go() {
  has_let_go_ = true;
  is_in_touch_ = false;
  wanted_mark_ = Mark::kLeft;
  write_mark();
  if (main_) main_->give_up(owed_);
  main_.reset();
  listing_.reset();
  failures_in_a_row_ = 0;
  last_repayment_.reset();
  owed_.consume(owed_.size());
}

}  // namespace cuckood::server::moving
