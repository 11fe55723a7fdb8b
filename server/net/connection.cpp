#include "server/net/connection.hpp"

#include "server/log.hpp"
#include "server/net/tls_stream.hpp"

namespace cuckood::server {
namespace {

constexpr std::size_t kUsualReadBytes = 64 * 1024;
// What is left over from such a read needs no page.
constexpr std::size_t kFrugalReadBytes = HeldBytes::kMaxHeapBytes;
constexpr std::size_t kReadBytesBeforeLogin = 4 * 1024;
static_assert(protocol::kMaxPartialLineBytes + protocol::kMaxLoginTokenBytes <
              kReadBytesBeforeLogin);

std::unique_ptr<TlsStream> tls_for(const Service& service, Counters& counters,
                                   const Client& client) {
  if (client.encryption == Encryption::kNone) return nullptr;
  return std::make_unique<TlsStream>(service, counters, client);
}

}  // namespace

Connection::Connection(Service& service, WorkerBuffers& buffers, std::unique_ptr<Client> client,
                       std::function<void()> wake)
    : service_{service},
      buffers_{buffers},
      counters_{buffers.workspace.counters},
      client_{std::move(client)},
      transport_{client_->socket(), tls_for(service, counters_, *client_)},
      session_{service, buffers.workspace, std::move(wake)},
      input_{service.store},
      sender_{service.store} {
  if (is_logged(Level::kVeryVerbose)) {
    log(Level::kVeryVerbose, "connection {} opened from {}", socket(), peer_address(socket()));
  }
}

Connection::~Connection() { log(Level::kVeryVerbose, "connection {} closed", socket()); }

Connection::Wants Connection::take_turn() {
  if (sender_.has_unsent()) count_sent(sender_.send_more(transport_));
  if (is_dead_) return wants();
  if (sender_.has_unsent()) {
    hold_input();
  } else if (is_lingering_) {
    linger();
  } else if (state_ != State::kQuit && state_ != State::kBroken) {
    const bool was_receiving = session_.is_receiving_value();
    serve();
    // The rest of a value is usually close behind its start.
    const bool began_value = !was_receiving && session_.is_receiving_value();
    if (began_value && state_ == State::kNeedsInput && !sender_.has_unsent() && !is_dead_) serve();
  }
  return wants();
}

std::size_t Connection::read(std::span<iovec> pieces) {
  const auto moved = transport_.read(pieces);
  counters_[Count::kBytesRead] += moved.bytes;
  input_has_ended_ = moved.is_over;
  eagerness_.note_read(moved.bytes != 0);
  return moved.bytes;
}

std::size_t Connection::read(char* into, std::size_t most) {
  iovec piece{into, most};
  return read({&piece, 1});
}

void Connection::count_sent(Transport::Moved moved) {
  counters_[Count::kBytesWritten] += moved.bytes;
  moved_since_mark_ += moved.bytes;
  if (moved.is_over) is_dead_ = true;
}

std::size_t Connection::read_size() const {
  if (session_.login().is_needed()) return kReadBytesBeforeLogin;
  // What a large read took of a large value would have to be copied into its pages.
  const bool is_frugal = sends_large_values_ || service_.transfers.is_tight();
  return is_frugal ? kFrugalReadBytes : kUsualReadBytes;
}

// Reads into the worker's buffer, after the `held` bytes that are there, and returns how many.
std::size_t Connection::read_requests(std::size_t held) {
  Upload* upload = session_.upload();
  if (upload != nullptr && held == 0 && !upload->must_wait()) return read_value(*upload);

  const std::size_t most = read_size();
  const std::size_t size = read(buffers_.input.data() + held, most > held ? most - held : 1);
  if (held + size >= most) sends_large_values_ = false;  // Unless a value turns out to start here.
  return size;
}

// The value goes straight into its pages, which saves a tenth of the time for one of 100 kB. Only
// what follows it lands in the worker's buffer.
std::size_t Connection::read_value(Upload& upload) {
  std::size_t overflow = 0;
  upload.receive([&](std::span<const std::span<char>> room, bool is_the_rest) {
    std::array<iovec, store::Spool::kMaxRoomPieces + 1> pieces;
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
  if (state_ == State::kNeedsInput && !holds_more && !input_has_ended_) size += read_requests(held);

  // Only the metrics show service times, and reading the clock twice is not free.
  using Stopwatch = std::chrono::steady_clock;
  const bool is_timed = !service_.options.metrics_listen.empty();
  const auto started = is_timed ? Stopwatch::now() : Stopwatch::time_point{};
  const store::Now now = service_.store.now();
  if (size != held || state_ != State::kNeedsInput) client_->last_active = now.tick;
  // While memory is short, replies are made only as fast as the socket takes them.
  Output& output = buffers_.workspace.output;
  const bool is_paced = service_.transfers.is_tight();
  output.set_frugal(is_paced);
  const auto [consumed, state] = session_.run({buffer, size}, now);
  awaits_room_ = is_paced && state == State::kHasMoreToDo;
  state_ = state == State::kNeedsInput && holds_more ? State::kHasMoreToDo : state;
  moved_since_mark_ += consumed;
  if (const Upload* upload = session_.upload(); upload != nullptr && upload->is_large()) {
    sends_large_values_ = true;
  }
  if (state == State::kHasMoreToDo) ++counters_[Count::kYields];
  if (state == State::kBroken) log(Level::kVerbose, "connection {} broke the protocol", socket());
  // Not even the name is logged: it may be a password, or the start of a value.
  if (session_.login().take_failure() && is_logged(Level::kVerbose)) {
    log(Level::kVerbose, "refused a login from {}", peer_address(socket()));
  }

  if (!output.empty()) count_sent(sender_.send(output, transport_));
  output.clear();
  const std::size_t commands = std::exchange(buffers_.workspace.commands_run, 0);
  if (is_timed && commands != 0) counters_.record_service(Stopwatch::now() - started, commands);
  if (sender_.uses_pages() && service_.transfers.is_exhausted()) {
    return drop(Count::kStalledKicks, "is not reading, and there is no memory to keep its reply");
  }

  input_.consume(std::min(consumed, held));
  const std::size_t first_unheld = std::max(consumed, held);
  if (state != State::kQuit && state != State::kBroken) {
    input_.append({buffer + first_unheld, size - first_unheld});
  }
}

bool Connection::may_hold_more_input() const {
  return !input_has_ended_ && input_.size() < kMaxHeldInputBytes &&
         !service_.transfers.is_tight() && !session_.login().is_needed();
}

void Connection::hold_input() {
  if (!may_hold_more_input()) return;
  char* buffer = buffers_.input.data();
  input_.append({buffer, read(buffer, buffers_.input.size())});
  if (state_ == State::kNeedsInput && !input_.empty()) state_ = State::kHasMoreToDo;
}

// Closing a socket with unread input resets it, and the client may lose replies that it has not yet
// read. So the input is thrown away until the client closes too.
void Connection::linger() {
  static_cast<void>(read(buffers_.input.data(), buffers_.input.size()));
  is_dead_ = input_has_ended_;
}

void Connection::drop(Count reason, std::string_view why) {
  ++counters_[reason];
  is_dead_ = true;
  if (is_logged(Level::kVerbose)) {
    log(Level::kVerbose, "dropped {}, which {}", peer_address(socket()), why);
  }
}

bool Connection::is_transferring() const {
  return sender_.has_unsent() || awaits_room_ || session_.is_receiving_value() || is_lingering_;
}

bool Connection::has_stalled(store::Now now) {
  const bool is_our_doing =
      state_ == State::kNeedsMemory && !sender_.has_unsent() && !service_.transfers.is_exhausted();
  if (marked_at_ == 0 || is_our_doing || moved_since_mark_ >= store::kPageBytes) {
    marked_at_ = now.tick;
    moved_since_mark_ = 0;
  }
  // When memory has run out, others are waiting for what readers hold.
  const bool is_urgent = sender_.uses_pages() && service_.transfers.is_exhausted();
  return now.tick - marked_at_ > (is_urgent ? 1 : kStallTicks);
}

Connection::Wants Connection::check(store::Now now) {
  if (is_transferring() && has_stalled(now)) {
    const bool holds_pages =
        sender_.uses_pages() || input_.uses_pages() || session_.is_receiving_value();
    if (is_lingering_) {
      is_dead_ = true;
    } else if (input_.size() >= kMaxHeldInputBytes) {
      drop(Count::kStalledKicks, "sent too much without reading");
    } else if (holds_pages && service_.transfers.is_tight()) {
      drop(Count::kStalledKicks, "stalled while holding memory that others need");
    }
  }
  if (const TlsStream* tls = transport_.tls(); tls != nullptr && tls->is_handshake_overdue(now)) {
    drop(Count::kTlsHandshakeErrors, "did not finish its TLS handshake in time");
  }
  const auto idle_timeout = service_.options.idle_timeout.count();
  if (idle_timeout != 0 && !is_transferring() &&
      now.seconds_since(client_->last_active + 1) >= idle_timeout) {
    drop(Count::kIdleKicks, "was idle");
  }
  Wants next = wants();
  if (state_ == State::kNeedsMemory && !sender_.has_unsent()) next.another_turn = true;
  return next;
}

Connection::Wants Connection::wants() {
  Wants next = wants_of_session();
  const TlsStream* tls = transport_.tls();
  if (tls == nullptr) return next;
  // With TLS, a readable socket is not always what a read is waiting for.
  if (next.readable && (tls->must_write_to_read() || tls->has_buffered_input())) {
    next.readable = false;
    (tls->must_write_to_read() ? next.writable : next.another_turn) = true;
  }
  if (tls->is_shaking_hands()) next.checks = true;
  return next;
}

Connection::Wants Connection::wants_of_session() {
  if (is_dead_) return {.close = true};
  if (!is_transferring()) marked_at_ = 0;
  if (awaits_room_ && !service_.transfers.is_tight()) awaits_room_ = false;
  if (sender_.has_unsent() || awaits_room_) {
    client_->activity = Activity::kClientToRead;
    return {.readable = may_hold_more_input(), .writable = true, .checks = true};
  }
  if (is_lingering_) return {.readable = true, .checks = true};
  if (state_ == State::kHasMoreToDo) return {.another_turn = true};
  if (state_ == State::kNeedsMemory) {
    client_->activity = Activity::kMemory;
    return {.checks = true};
  }
  if (state_ == State::kNeedsInput && !input_has_ended_) {
    const bool is_receiving = session_.is_receiving_value();
    client_->activity = is_receiving ? Activity::kRestOfValue : Activity::kRequest;
    if (!is_draining_ || transport_.has_unread_input()) {
      const bool is_eager = eagerness_.is_eager();
      return {.readable = !is_eager, .another_turn = is_eager, .checks = is_receiving};
    }
  }
  if (state_ != State::kQuit || input_has_ended_ || !transport_.has_unread_input())
    return {.close = true};
  transport_.end_writing();
  is_lingering_ = true;
  return {.readable = true, .checks = true};
}

}  // namespace cuckood::server
