#include "server/net/outgoing_transport.hpp"

#include <cstring>

namespace cuckood::server {

OutgoingTransport::OutgoingTransport(std::pair<Descriptor, int> connecting,
                                     protocol::TlsSessionPointer session)
    : TlsStream{connecting.first.get()}, owned_{std::move(connecting.first)} {
  session_ = std::move(session);
  state_ = session_ ? State::kShakingHands : State::kPlain;
  if (session_) SSL_set_fd(session_.get(), socket_);
  if (const int error = connecting.second; error != 0 && error != EINPROGRESS) {
    why_ = std::string{"the connection failed: "} + std::strerror(error);
    state_ = State::kFailed;
  }
}

void OutgoingTransport::fail(std::string_view why) {
  why_ = (errno == ECONNREFUSED ? "the connection failed: " + std::string{std::strerror(errno)}
                                : "TLS failed: " + std::string{why});
  state_ = State::kFailed;
}

template <class Move>
Transport::Moved OutgoingTransport::once_open(Move move) {
  errno = 0;
  if (state_ == State::kShakingHands) {
    const int returned = SSL_connect(session_.get());
    returned == 1 ? void(state_ = State::kOpen) : void(explain(returned));
  }
  if (state_ == State::kShakingHands) return {};
  const Moved moved = move();
  if (moved.is_over && why_.empty()) {
    why_ = errno == 0 || errno == EAGAIN
               ? "it hung up"
               : std::string{"the connection failed: "} + std::strerror(errno);
  }
  return moved;
}

Transport::Moved OutgoingTransport::read(std::span<iovec> pieces) {
  return once_open([&] { return TlsStream::read(pieces); });
}

Transport::Moved OutgoingTransport::write(std::span<iovec> pieces) {
  return once_open([&] { return TlsStream::write(pieces); });
}

}  // namespace cuckood::server
