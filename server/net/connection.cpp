#include "server/net/connection.hpp"

#include "server/os/log.hpp"

namespace cuckood::server {
namespace {

constexpr std::size_t kUsualReadBytes = 64 * 1024;
// What is left over from such a read needs no page.
constexpr std::size_t kFrugalReadBytes = HeldBytes::kMaxHeapBytes;
constexpr std::size_t kReadBytesBeforeLogin = 4 * 1024;
static_assert(protocol::kMaxPartialLineBytes + protocol::kMaxLoginTokenBytes <
              kReadBytesBeforeLogin);

}  // namespace

Connection::Connection(Service& service, WorkerBuffers& buffers, Traveller traveller, Waker wake)
    : service_{service},
      buffers_{buffers},
      counts_{buffers.workspace.counts},
      client_{std::move(traveller.client)},
      transport_{std::move(traveller.transport)},
      session_{service, buffers.workspace, *client_, std::move(wake)},
      input_{std::move(traveller.unread)},
      sender_{std::move(traveller.unsent)} {
  session_.resume(traveller.bookmark);
  if (sender_.has_unsent()) state_ = State::kSending;
  if (!input_.empty() || traveller.bookmark.is_watching != 0)
    session_state_ = Session::State::kHasMoreToDo;
  if (session_.login().is_needed()) client_->set_stranger_since(client_->last_active);
  log(Level::kVeryVerbose, "connection {} opened from {}", socket(), client_->address);
  service.watchers.report_connection(*client_);
}

Traveller Connection::leave() {
  Traveller traveller{std::move(client_), std::move(transport_), HeldBytes{service_.store},
                      std::move(sender_)};
  traveller.client->set_stranger_since(std::nullopt);
  traveller.is_successor = session_state_ == Session::State::kGreeted;
  Luggage luggage{.read_again = std::bind_front(&HeldBytes::append, &traveller.unread),
                  .send = std::bind_front(&Sender::keep, &traveller.unsent)};
  session_.leave(luggage);
  traveller.bookmark = luggage.bookmark;
  while (!input_.empty())
    traveller.unread.append({buffers_.input.data(), input_.take(buffers_.input)});
  return traveller;
}

Connection::~Connection() {
  if (!client_) return;
  if (service_.memory.sockets() != MemoryLimit::Sockets::kFine &&
      transport_->undelivered_bytes() > kBytesPerConnection) {
    transport_->discard_on_closing();
  }
  if (is_draining_) transport_->make_later_writes_fail();
  log(Level::kVeryVerbose, "connection {} closed", socket());
  service_.watchers.report_connection(*client_, reason_for_closing_);
}

Connection::State Connection::next_state() const {
  if (state_ == State::kClosed) return state_;
  const bool has_ended = has_input_ended_;
  if (state_ == State::kLingering) return has_ended ? State::kClosed : state_;
  if (session_.is_watching() && is_draining_) return State::kClosed;
  if (session_.is_ready_to_leave() && !transport_->is_shaking_hands()) return State::kLeaving;
  if (sender_.has_unsent()) return State::kSending;
  switch (session_state_) {
    case Session::State::kNeedsInput:
      if (!has_ended && !is_draining_) return State::kReading;
      return !has_ended && transport_->unread_bytes() != 0 ? State::kReading : State::kClosed;
    case Session::State::kHasMoreToDo:
      return is_memory_tight() ? State::kPacing : State::kRunning;
    case Session::State::kWaiting:
      return State::kParked;
    case Session::State::kQuit:
      // Closing a socket with unread input resets it, and the client may lose replies that it has
      // not yet read.
      return !has_ended && transport_->unread_bytes() != 0 ? State::kLingering : State::kClosed;
    case Session::State::kGreeted:
      return State::kLeaving;
    case Session::State::kBroken:
      break;
  }
  return State::kClosed;
}

std::size_t Connection::pages_held() const {
  const IncomingValue* incoming = session_.incoming();
  return input_.pages() + sender_.pages() + (incoming != nullptr ? incoming->pages() : 0);
}

void Connection::advance() {
  const State before = std::exchange(state_, next_state());
  if (state_ == State::kLingering && before != state_) transport_->end_writing();
  if (state_ == State::kReading && !poll_backoff_.should_poll()) transport_->acknowledge_input();
  if (!is_transferring()) marked_at_ = 0;
  if (marked_at_ != 0 && state_ != before) forgive_time_parked(before);
  if (service_.store.has_several_tenants()) holding_.set(session_.tenant(), pages_held());
  if (has_input_ended_ && session_.is_watching() && !std::exchange(has_probed_, true))
    transport_->probe();
  if (state_ == State::kSending || state_ == State::kPacing) {
    client_->activity = Activity::kClientToRead;
  } else if (state_ != State::kRunning) {
    client_->activity = session_.is_receiving_value() ? Activity::kRestOfValue : Activity::kRequest;
  }
}

Connection::Wants Connection::wants() const {
  const bool polls = state_ == State::kReading && poll_backoff_.should_poll();
  Wants wants{.writable = state_ == State::kSending || state_ == State::kPacing,
              .another_turn = state_ == State::kRunning || polls,
              .checks = is_transferring() || has_probed_ || transport_->is_shaking_hands() ||
                        session_.login().is_needed()};
  if ((state_ == State::kReading && !polls) || state_ == State::kLingering ||
      (state_ == State::kParked && session_.is_watching() && !has_input_ended_) ||
      (state_ == State::kSending && may_hold_more_input())) {
    const Transport::ReadNeeds needs = transport_->read_needs();
    wants.readable = needs == Transport::ReadNeeds::kReadableSocket;
    wants.writable |= needs == Transport::ReadNeeds::kWritableSocket;
    wants.another_turn |= needs == Transport::ReadNeeds::kNothing;
  }
  return wants;
}

template <class Step>
void Connection::step_and_advance(Step step) try {
  if (state_ >= State::kLeaving) return;
  step();
  advance();
} catch (const std::exception& error) {
  // Or the next connection would be sent the replies so far.
  buffers_.workspace.output.clear();
  state_ = State::kClosed;
  reason_for_closing_ = "error";
  ++counts_["error_kicks"];
  log(Level::kError, "closed connection {} after an error: {}", socket(), error.what());
}

void Connection::take_turn() {
  step_and_advance([this] { act(); });
}

void Connection::check(store::Now now) {
  step_and_advance([&] {
    if (state_ == State::kParked && session_.is_receiving_value())
      session_.incoming()->note_bytes_ready(input_.size() + transport_->unread_bytes());
    if (is_transferring()) check_transfer(now);
    if (has_probed_ && transport_->has_gone()) state_ = State::kClosed;
    if (state_ < State::kLeaving) check_socket_buffers(now);
    if (state_ < State::kLeaving) check_time_limits(now);
  });
}

void Connection::act() {
  if (state_ == State::kSending) {
    const Transport::Moved moved = sender_.send_more(*transport_);
    if (moved.bytes != 0) client_->last_active = service_.clock.read().tick;
    count_sent(moved);
    advance();
  }
  if (state_ == State::kSending) {
    hold_input();
  } else if (state_ == State::kLingering) {
    static_cast<void>(read(buffers_.input.data(), buffers_.input.size()));
  } else if (state_ < State::kLeaving) {
    const bool was_receiving = session_.is_receiving_value();
    serve();
    // The rest of a value is usually close behind its start.
    if (!was_receiving && session_.is_receiving_value() && next_state() == State::kReading) serve();
  }
}

std::size_t Connection::read(std::span<iovec> pieces) {
  const auto moved = transport_->read(pieces);
  counts_["bytes_read"] += moved.bytes;
  client_->traffic.bytes_read += moved.bytes;
  if (moved.is_over) has_input_ended_ = true;
  // Even for one byte, OpenSSL may keep a buffer for a whole record, or more in a handshake.
  const bool has_tls = client_->kind.encryption != Encryption::kNone;
  spend(moved.bytes + (!has_tls ? 0 : transport_->is_shaking_hands() ? 64 * 1024 : 16 * 1024));
  poll_backoff_.note_read(moved.bytes != 0);
  return moved.bytes;
}

std::size_t Connection::read(char* into, std::size_t most) {
  iovec piece{into, most};
  return read({&piece, 1});
}

void Connection::count_sent(Transport::Moved moved) {
  counts_["bytes_written"] += moved.bytes;
  client_->traffic.bytes_written += moved.bytes;
  moved_since_mark_ += moved.bytes;
  undelivered_bytes_ = kUnknown;
  if (moved.is_over) state_ = State::kClosed;
  if (sender_.has_unsent()) note_short_write();
  spend(moved.bytes);
  if (service_.memory.sockets() == MemoryLimit::Sockets::kFarTooMuch && state_ != State::kClosed)
    check_socket_buffers(service_.clock.read());
}

// Sending in parts costs 9% with values of 1 MB, so it is only for clients that may not read.
void Connection::note_short_write() {
  constexpr std::uint64_t kMoreThanSocketsHold = 1 << 20;
  if (is_proven_reader_ || client_->traffic.bytes_written < kMoreThanSocketsHold ||
      service_.memory.binds()) {
    return;
  }
  is_proven_reader_ = true;
  transport_->allow_more_unsent();
}

void Connection::spend(std::size_t bytes) {
  constexpr std::size_t kBytesPerReport = 64 * 1024;
  buffers_.unreported_bytes += bytes;
  if (buffers_.unreported_bytes >= kBytesPerReport)
    service_.memory.spend(std::exchange(buffers_.unreported_bytes, 0));
}

std::size_t Connection::read_size() const {
  if (session_.login().is_needed()) return kReadBytesBeforeLogin;
  // What a large read took of a large value would have to be copied into its pages.
  const bool is_frugal = sends_large_values_ || is_memory_tight();
  return is_frugal ? kFrugalReadBytes : kUsualReadBytes;
}

// Reads into the worker's buffer, after the `held` bytes that are there, and returns how many.
std::size_t Connection::read_requests(std::size_t held) {
  IncomingValue* incoming = session_.incoming();
  if (incoming != nullptr && held == 0 && !incoming->waits_for_room()) return read_value(*incoming);

  const std::size_t most = read_size();
  const std::size_t size = read(buffers_.input.data() + held, most > held ? most - held : 1);
  if (held + size >= most) sends_large_values_ = false;  // Unless a value turns out to start here.
  return size;
}

// The value goes straight into its pages, which saves a tenth of the time for one of 100 kB. Only
// what follows it lands in the worker's buffer.
std::size_t Connection::read_value(IncomingValue& incoming) {
  std::size_t overflow = 0;
  incoming.receive([&](std::span<const std::span<char>> room, bool is_the_rest) {
    std::array<iovec, store::PageBuffer::kMaxRoomPieces + 1> pieces;
    std::size_t count = 0;
    std::size_t room_bytes = 0;
    for (const std::span<char> piece : room) {
      pieces[count++] = {piece.data(), piece.size()};
      room_bytes += piece.size();
    }
    if (is_the_rest || room.empty()) pieces[count++] = {buffers_.input.data(), kFrugalReadBytes};
    const std::size_t size = read({pieces.data(), count});
    overflow = size - std::min(size, room_bytes);
    moved_since_mark_ += size - overflow;
    return size - overflow;
  });
  return overflow;
}

void Connection::serve() {
  char* buffer = buffers_.input.data();
  const std::size_t held = input_.empty() ? 0 : input_.copy_to(buffer, kUsualReadBytes);
  const bool holds_more = held < input_.size();
  std::size_t size = held;
  const bool needs_input = session_state_ == Session::State::kNeedsInput || session_.is_watching();
  if (needs_input && !holds_more && !has_input_ended_) size += read_requests(held);

  // Only the metrics show service times, and reading the clock twice is not free.
  using Stopwatch = std::chrono::steady_clock;
  const bool is_timed = !service_.options.metrics_listen.empty();
  const auto started = is_timed ? Stopwatch::now() : Stopwatch::time_point{};
  const store::Now now = service_.store.now();
  if (size != held || !needs_input || session_.is_receiving_value())
    client_->last_active = now.tick;
  // While transfer memory is tight, replies are made only as fast as the socket takes them.
  Output& output = buffers_.workspace.output;
  output.set_frugal(is_memory_tight());
  const auto [consumed, outcome, wake_at] = session_.run({buffer, size}, now);
  wake_at_ = wake_at;
  const bool has_more = outcome == Session::State::kNeedsInput && holds_more;
  session_state_ = has_more ? Session::State::kHasMoreToDo : outcome;
  moved_since_mark_ += consumed;
  note_outcome(outcome, now);

  if (!output.empty()) count_sent(sender_.send(output, *transport_));
  output.clear();
  const std::size_t commands = std::exchange(buffers_.workspace.commands_run, 0);
  client_->traffic.requests += commands;
  if (is_timed && commands != 0) counts_.service_times.record(Stopwatch::now() - started, commands);
  if (sender_.has_unsent() && reply_holds_pages() && is_memory_exhausted()) {
    return drop("stalled_kicks", "is not reading, and there is no memory to keep its reply");
  }

  input_.consume(std::min(consumed, held));
  const std::size_t first_unheld = std::max(consumed, held);
  if (outcome != Session::State::kQuit && outcome != Session::State::kBroken) {
    input_.append({buffer + first_unheld, size - first_unheld});
  }
}

void Connection::note_outcome(Session::State outcome, store::Now now) {
  if (const bool is_stranger = session_.login().is_needed();
      is_stranger != client_->stranger_since().has_value()) {
    client_->set_stranger_since(is_stranger ? std::optional{now.tick} : std::nullopt);
  }
  if (session_.is_receiving_value() && session_.incoming()->is_large()) sends_large_values_ = true;
  if (outcome == Session::State::kHasMoreToDo) ++counts_["conn_yields"];
  if (outcome == Session::State::kBroken) {
    reason_for_closing_ = "error";
    log(Level::kVerbose, "connection {} broke the protocol", socket());
  }
  // Not even the name is logged: it may be a password, or the start of a value.
  if (session_.login().take_failure())
    log(Level::kVerbose, "refused a login from {}", client_->address);
}

bool Connection::may_hold_more_input() const {
  return !has_input_ended_ && input_.size() < kMaxHeldInputBytes && !is_memory_tight() &&
         !session_.login().is_needed() && !session_.is_watching();
}

void Connection::hold_input() {
  if (!may_hold_more_input()) return;
  char* buffer = buffers_.input.data();
  input_.append({buffer, read(buffer, buffers_.input.size())});
  if (session_state_ == Session::State::kNeedsInput && !input_.empty())
    session_state_ = Session::State::kHasMoreToDo;
}

void Connection::drop(ThreadCounts::Name reason, std::string_view why) {
  ++counts_[reason];
  state_ = State::kClosed;
  reason_for_closing_ =
      reason.row == ThreadCounts::Name{"idle_kicks"}.row ? "idle_timeout" : "error";
  log(Level::kVerbose, "dropped {}, which {}", client_->address, why);
}

bool Connection::is_transferring() const {
  if (state_ == State::kParked) return holds_pages();
  return (state_ != State::kReading && state_ != State::kRunning) || session_.is_receiving_value();
}

void Connection::forgive_time_parked(State before) {
  const store::Tick now = service_.clock.read().tick;
  if (state_ == State::kParked) parked_at_ = now;
  if (before == State::kParked) marked_at_ += now - std::max(parked_at_, marked_at_);
}

bool Connection::has_stalled(store::Now now) {
  // Paused uploads could wait for each other's pages for ever, so those that have some are timed.
  const bool has_pages = reply_holds_pages() || input_.uses_pages() ||
                         (session_.is_receiving_value() && session_.incoming()->has_taken_pages());
  const bool prolongs_pause = has_pages && service_.transfers.pauses_uploads(session_.tenant());
  const bool is_our_doing = state_ == State::kParked && !prolongs_pause;
  const bool must_be_fast = state_ == State::kReading && session_.is_receiving_value() &&
                            session_.incoming()->holds_up_fast_lane();
  if (marked_at_ == 0 || is_our_doing ||
      moved_since_mark_ >= (must_be_fast ? kFastLaneBytes : store::kPageBytes)) {
    marked_at_ = now.tick;
    moved_since_mark_ = 0;
  }
  // When memory has run out, others are waiting for what readers hold.
  const bool is_urgent =
      must_be_fast || (reply_holds_pages() && service_.transfers.pauses_uploads(session_.tenant()));
  return now.tick > marked_at_ + (is_urgent ? 1 : kStallTicks);  // The mark may be after `now`.
}

const char* Connection::harm_of_stalling() const {
  if (input_.size() >= kMaxHeldInputBytes) return "sent too much without reading";
  if (holds_pages() && is_memory_tight()) return "stalled while holding memory that others need";
  return nullptr;
}

// It may be the worker that is behind, so a client is dropped only after a turn has moved nothing.
void Connection::check_transfer(store::Now now) {
  std::optional<std::size_t> moved_before_turn;
  while (state_ < State::kLeaving && is_transferring() && has_stalled(now)) {
    if (state_ == State::kLingering) {
      state_ = State::kClosed;
      return;
    }
    const char* harm = harm_of_stalling();
    if (harm == nullptr) return;
    if (moved_before_turn == moved_since_mark_) return drop("stalled_kicks", harm);
    moved_before_turn = moved_since_mark_;
    act();
    advance();
  }
}

void Connection::check_socket_buffers(store::Now now) {
  const MemoryLimit::Sockets sockets = service_.memory.sockets();
  if (sockets == MemoryLimit::Sockets::kFine) return;
  const bool is_urgent = sockets == MemoryLimit::Sockets::kFarTooMuch;
  const std::size_t undelivered = transport_->undelivered_bytes();
  const std::uint64_t delivered = client_->traffic.bytes_written - undelivered;
  // It is our doing if input waits, so that is held against it only at the last.
  const bool holds_input = is_urgent && state_ != State::kReading && state_ != State::kRunning;
  const std::size_t held = undelivered + (holds_input ? transport_->unread_bytes() : 0);
  const bool is_delivering =
      delivering_at_ == 0 || static_cast<std::int64_t>(delivered - delivered_bytes_) >=
                                 static_cast<std::int64_t>(store::kPageBytes);
  if (held <= kBytesPerConnection) {
    delivering_at_ = 0;
  } else if (is_urgent || (!is_delivering && now.tick - delivering_at_ > 1)) {
    drop("stalled_kicks", "held socket buffers that the container has no room for");
  } else if (is_delivering) {
    delivering_at_ = now.tick;
    delivered_bytes_ = delivered;
  }
}

// The kernel takes much of a reply at once, and the client may need a long time for that.
bool Connection::is_still_taking_reply() {
  if (undelivered_bytes_ == 0) return false;
  const std::size_t before = std::exchange(undelivered_bytes_, transport_->undelivered_bytes());
  return before == kUnknown ? undelivered_bytes_ != 0 : undelivered_bytes_ != before;
}

void Connection::check_time_limits(store::Now now) {
  const Options& options = service_.options;
  if (options.idle_seconds != 0 && is_still_taking_reply()) client_->last_active = now.tick;
  const std::uint32_t silent_seconds = now.seconds_since(client_->last_active + 1);
  const auto stranger_since = client_->stranger_since();
  if (transport_->is_shaking_hands()) {
    if (silent_seconds >= options.tls->handshake_seconds)
      return drop("ssl_handshake_errors", "did not finish its TLS handshake in time");
  } else if (stranger_since && options.login_seconds != 0 &&
             now.seconds_since(*stranger_since + 1) >= options.login_seconds) {
    return drop("login_kicks", "did not log in in time");
  }
  const bool is_idle = state_ != State::kParked && !is_transferring();
  if (options.idle_seconds == 0 || !is_idle || silent_seconds < options.idle_seconds) return;
  if (transport_->unread_bytes() != 0) return;
  transport_->make_later_writes_fail();
  drop("idle_kicks", "was idle");
}

}  // namespace cuckood::server
