#include "server/handover/tunnel.hpp"

#include "server/os/log.hpp"

namespace cuckood::server {
namespace {

// Each frame starts with the 32 bits of a connection's id.
enum class Carried : std::uint8_t {
  kOpen = 1,  // A byte of Ways, a Bookmark, the client's address and its user.
  kBytes,     // For the other side's socket. Of a passed connection, those that are unread.
  kUnsent,    // Of a passed connection.
  kSocket,    // The last frame of one. The socket is in the passage.
  kCredit,    // 32 bits: so many more bytes may be sent.
  kEndOfBytes,
  kClose,
};
enum Ways : std::uint8_t { kIsPassed = 1, kIsAtOldAddress = 2 };

// How much of a relayed connection's bytes may be held on the other side. It starts with the less.
constexpr std::size_t kLeastCredit = 16 * 1024;
constexpr std::size_t kMostCredit = 512 * 1024;

}  // namespace

struct Tunnel::Stream {
  Descriptor pair_end;  // At the successor.
  Traveller local;
  bool is_passed;
  std::atomic<std::uint64_t>* relayed_count;  // Null if it is passed.
  // Of one that is arriving.
  std::string address;
  std::string user;
  bool is_at_old_address = false;

  std::size_t credit = kLeastCredit;
  std::size_t credit_given = kLeastCredit;
  bool is_queued = false;
  bool is_deaf = false;  // What comes for it is thrown away.
  bool has_input_ended = false;
  bool has_output_ended = false;
  bool has_other_ended = false;
  bool has_other_closed = false;
  store::Tick asked_at = 0;  // When it last sent bytes, unless it has been answered since.
};

void Tunnel::Free::operator()(Stream* stream) const {
  if (stream->relayed_count != nullptr) --*stream->relayed_count;
  std::default_delete<Stream>{}(stream);
}

void Tunnel::add(Traveller traveller) {
  const std::scoped_lock lock{mutex_};
  if (!has_ended_) added_.push_back(std::move(traveller));
}

bool Tunnel::is_empty() const {
  const std::scoped_lock lock{mutex_};
  return added_.empty() && is_idle_;
}

void Tunnel::note_ready(Id id) {
  const auto found = streams_.find(id);
  if (found != streams_.end() && !std::exchange(found->second->is_queued, true))
    ready_.push_back(id);
}

bool Tunnel::step() {
  if (has_ended_) return false;
  std::unique_lock lock{mutex_};
  std::deque<Traveller> added = std::exchange(added_, {});
  is_idle_ = false;
  lock.unlock();

  bool has_more = false;
  bool is_broken = false;
  try {
    for (Traveller& traveller : added) open(std::move(traveller));
    has_more = exchange(service_.clock.read().tick);
  } catch (const std::exception& error) {
    log(Level::kError, "the link that carries clients has failed: {}", error.what());
    is_broken = true;
  }
  const bool has_ended = is_broken || (channel_->has_ended() && !has_more);
  if (has_ended) streams_.clear(), channel_.reset();
  lock.lock();
  has_ended_ = has_ended;
  if (has_ended) added_.clear();
  is_idle_ = has_ended || (streams_.empty() && channel_->out.empty());
  return has_more;
}

bool Tunnel::exchange(store::Tick tick) {
  Channel& channel = *channel_;
  const bool has_received = channel.receive();
  while (const std::optional<Frame> frame = channel.next()) take(*frame);
  if (is_draining_ && std::exchange(drained_at_, tick) != tick) {
    for (const auto& [id, stream] : streams_) note_ready(id);
  }
  const auto has_room = [&] {
    return channel.has_room() && (channel.passage == nullptr || !channel.passage->is_full());
  };
  for (std::size_t left = ready_.size(); left != 0 && has_room(); --left) {
    const auto found = streams_.find(ready_.front());
    ready_.pop_front();
    if (found == streams_.end()) continue;
    const Id id = found->first;
    Stream& stream = *found->second;
    stream.is_queued = false;
    const Outcome outcome = stream.is_passed ? pass(id, stream) : relay(id, stream, tick);
    if (outcome == Outcome::kHasMore) note_ready(id);
    if (outcome == Outcome::kIsOver) streams_.erase(found);
  }
  channel.keep_alive(tick);
  const bool has_sent = channel.send();
  return has_received || (has_sent && !channel.out.empty()) || (!ready_.empty() && has_room());
}

void Tunnel::open(Traveller traveller) {
  const Client& client = *traveller.client;
  const bool is_in_place = service_.handover.is_in_place;
  const bool is_passed =
      is_in_place && channel_->passage != nullptr && client.kind.encryption == Encryption::kNone;
  const Id id = ++last_id_;
  const int ways = (is_passed ? kIsPassed : 0) | (is_in_place ? 0 : kIsAtOldAddress);
  FrameWriter{channel_->out, Carried::kOpen}
      .put(id)
      .put(static_cast<std::uint8_t>(ways))
      .put(traveller.bookmark)
      .put_text(client.address)
      .put_text(client.user());
  if (!is_passed) host_.watch(client.socket(), id);
  auto* const count = is_passed ? nullptr : &service_.handover.relayed_connections;
  if (count != nullptr) ++*count;
  streams_[id].reset(new Stream{Descriptor{}, std::move(traveller), is_passed, count});
  streams_[id]->asked_at = service_.clock.read().tick;  // It may be in the middle of a request.
  note_ready(id);
}

void Tunnel::take(Frame frame) {
  const auto kind = frame.kind<Carried>();
  const auto id = frame.take<Id>();
  if (kind == Carried::kOpen) return take_opening(id, frame);
  const auto found = streams_.find(id);
  if (found == streams_.end()) return;  // It has been closed on this side.
  Stream& stream = *found->second;
  if (stream.is_passed && side_ == Side::kOldServer) throw store::Malformed{};
  if (kind == Carried::kBytes || (kind == Carried::kUnsent && stream.is_passed)) {
    take_bytes(stream, kind == Carried::kUnsent, frame.take_rest());
  } else if (kind == Carried::kSocket && stream.is_passed) {
    Descriptor socket = channel_->passage->receive();
    if (!stream.is_deaf) arrive(stream, std::move(socket), std::move(stream.local));
    streams_.erase(found);
    return;
  } else if (kind == Carried::kCredit) {
    stream.credit += frame.take<std::uint32_t>();
  } else if (kind == Carried::kEndOfBytes || kind == Carried::kClose) {
    stream.has_other_ended = true;
    stream.has_other_closed |= kind == Carried::kClose;
  } else {
    throw store::Malformed{};
  }
  if (!stream.is_passed) note_ready(id);
}

void Tunnel::take_opening(Id id, Frame frame) {
  const auto ways = frame.take<std::uint8_t>();
  const bool is_passed = (ways & kIsPassed) != 0;
  if (side_ != Side::kSuccessor || streams_.contains(id) ||
      (is_passed && channel_->passage == nullptr))
    throw store::Malformed{};
  std::unique_ptr<Stream, Free> stream{
      new Stream{Descriptor{}, Traveller::of(service_.store, nullptr), is_passed, nullptr}};
  stream->local.bookmark = frame.take<Bookmark>();
  stream->address = frame.take_text();
  stream->user = frame.take_text();
  stream->is_at_old_address = (ways & kIsAtOldAddress) != 0;
  if (!is_passed) {
    auto [near, transport, far] = host_.make_pair(stream->address);
    if (!transport) {
      if (service_.handover.dropped_connections++ == 0)
        log(Level::kWarning, "closing clients of the old server, since descriptors have run out");
      FrameWriter{channel_->out, Carried::kClose}.put(id);
      return;
    }
    host_.watch(near.get(), id);
    stream->pair_end = std::move(near);
    stream->local.transport = std::move(transport);
    stream->relayed_count = &service_.handover.relayed_connections;
    ++*stream->relayed_count;
    Traveller served = Traveller::of(service_.store, nullptr);
    served.bookmark = stream->local.bookmark;
    arrive(*stream, std::move(far), std::move(served));
  }
  streams_[id] = std::move(stream);
}

void Tunnel::arrive(Stream& stream, Descriptor socket, Traveller parts) {
  parts.client = service_.clients.add(std::move(socket), {Encryption::kNone},
                                      service_.clock.read().tick, stream.address);
  parts.client->set_user(stream.user);
  parts.client->is_at_old_address = stream.is_at_old_address;
  host_.adopt(std::move(parts));
}

void Tunnel::take_bytes(Stream& stream, bool is_unsent, std::string_view bytes) {
  if (!stream.is_passed) {
    if (bytes.size() > stream.credit_given) throw store::Malformed{};
    stream.credit_given -= bytes.size();
    stream.asked_at = 0;
  }
  Traveller& local = stream.local;
  if (stream.is_deaf) return;
  // As a worker would, we drop a connection that holds pages when there are none to be had.
  if (service_.transfers.is_exhausted() &&
      (local.unsent.uses_pages() || local.unread.uses_pages())) {
    stream.is_deaf = stream.has_input_ended = true;
    ++service_.handover.dropped_connections;
    return;
  }
  stream.is_passed && !is_unsent ? local.unread.append(bytes) : local.unsent.keep(bytes);
  service_.memory.spend(bytes.size());
}

Tunnel::Outcome Tunnel::pass(Id id, Stream& stream) {
  Traveller& local = stream.local;
  std::string& out = channel_->out;
  if (!local.unread.empty())
    FrameWriter{out, Carried::kBytes}.put(id).put_bytes(
        {buffer_.data(), local.unread.take(buffer_)});
  if (local.unsent.has_unsent())
    FrameWriter{out, Carried::kUnsent}.put(id).put_bytes(
        {buffer_.data(), local.unsent.take(buffer_)});
  if (!local.unread.empty() || local.unsent.has_unsent()) return Outcome::kHasMore;
  local.transport.reset();
  channel_->passage->send(Client::unwrap(std::move(local.client)));
  FrameWriter{out, Carried::kSocket}.put(id);
  return Outcome::kIsOver;
}

Tunnel::Outcome Tunnel::relay(Id id, Stream& stream, store::Tick tick) {
  Traveller& local = stream.local;
  // Before the reply is written, since the client's next request may follow it at once.
  const bool is_between_requests = stream.asked_at == 0 || tick > stream.asked_at + 1;
  if (is_draining_ && is_between_requests && !stream.has_input_ended && local.unread.empty() &&
      local.transport->unread_bytes() == 0) {
    stream.has_input_ended = true;
    FrameWriter{channel_->out, Carried::kEndOfBytes}.put(id);
  }
  const bool has_delivered = deliver(id, stream);
  const Outcome forwarded = stream.has_other_closed ? Outcome::kWaits : forward(id, stream, tick);
  const bool has_nothing_to_write = stream.is_deaf || stream.has_output_ended;
  if (forwarded == Outcome::kIsOver ||
      ((stream.has_other_closed || stream.has_input_ended) && has_nothing_to_write)) {
    if (!stream.has_other_closed) FrameWriter{channel_->out, Carried::kClose}.put(id);
    if (is_draining_) local.transport->make_later_writes_fail();
    return Outcome::kIsOver;
  }
  return has_delivered && local.unsent.has_unsent() && !stream.is_deaf ? Outcome::kHasMore
                                                                       : forwarded;
}

bool Tunnel::deliver(Id id, Stream& stream) {
  Traveller& local = stream.local;
  Transport::Moved moved;
  if (local.unsent.has_unsent() && !stream.is_deaf)
    moved = local.unsent.send_more(*local.transport);
  stream.is_deaf |= moved.is_over;
  const std::size_t held = stream.is_deaf ? 0 : local.unsent.size();
  if (stream.has_other_ended) {
    if (held == 0 && !std::exchange(stream.has_output_ended, true)) local.transport->end_writing();
    return moved.bytes != 0;
  }
  const std::size_t wanted = service_.transfers.is_tight() ? kLeastCredit : kMostCredit;
  if (const std::size_t given = held + stream.credit_given;
      given <= wanted / 2 && moved.bytes + (stream.is_deaf ? 1 : 0) != 0) {
    FrameWriter{channel_->out, Carried::kCredit}.put(id).put(
        static_cast<std::uint32_t>(wanted - given));
    stream.credit_given = wanted - held;
  }
  return moved.bytes != 0;
}

Tunnel::Outcome Tunnel::forward(Id id, Stream& stream, store::Tick tick) {
  Traveller& local = stream.local;
  if (stream.has_input_ended || stream.credit == 0) return Outcome::kWaits;
  const std::span room = std::span{buffer_}.first(std::min(stream.credit, buffer_.size()));
  iovec piece{room.data(), room.size()};
  const auto [size, is_over] = local.unread.empty() ? local.transport->read({&piece, 1})
                                                    : Transport::Moved{local.unread.take(room)};
  // Once its server has finished, what a client sends is good only for throwing away.
  if (size != 0 && (side_ != Side::kOldServer || !stream.has_output_ended)) {
    FrameWriter{channel_->out, Carried::kBytes}.put(id).put_bytes({room.data(), size});
    stream.credit -= size;
    stream.asked_at = tick;
  }
  if (is_over) {
    if (local.transport->has_gone()) return Outcome::kIsOver;
    stream.has_input_ended = true;
    FrameWriter{channel_->out, Carried::kEndOfBytes}.put(id);
  }
  if (size == 0 && !is_over) local.transport->acknowledge_input();
  return size != 0 ? Outcome::kHasMore : Outcome::kWaits;
}

}  // namespace cuckood::server
