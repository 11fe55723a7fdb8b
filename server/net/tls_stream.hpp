#pragma once

#include "protocol/tls/openssl.hpp"
#include "server/os/transport.hpp"

namespace cuckood::server {

// The records of a TLS session, on a socket that does not block. After a failure, both directions
// are over.
class TlsStream : public SocketTransport {
 public:
  // Its handshake is done.
  TlsStream(int socket, protocol::TlsSessionPointer session)
      : SocketTransport{socket}, session_{std::move(session)}, state_{State::kOpen} {}

  Moved read(std::span<iovec> pieces) override;
  // What it does not take must start the next write, since OpenSSL may have sent a part of it.
  Moved write(std::span<iovec> pieces) override;
  [[nodiscard]] std::size_t unread_bytes() const override {
    return (read_needs_ == ReadNeeds::kNothing ? 1 : 0) + SocketTransport::unread_bytes();
  }
  void acknowledge_input() override;
  [[nodiscard]] ReadNeeds read_needs() const override { return read_needs_; }
  [[nodiscard]] bool is_shaking_hands() const override { return state_ == State::kShakingHands; }

 protected:
  enum class State : std::uint8_t { kShakingHands, kOpen, kFailed, kPlain };

  explicit TlsStream(int socket) : SocketTransport{socket} {}

  // For a call into OpenSSL that did not succeed. Returns its SSL_ERROR_* code.
  int explain(int returned);
  virtual void fail(std::string_view /*why*/) { state_ = State::kFailed; }

  protocol::TlsSessionPointer session_;
  State state_ = State::kShakingHands;
  // kNothing while read() has more to give, though the socket may never again become readable.
  ReadNeeds read_needs_ = ReadNeeds::kReadableSocket;

 private:
  std::uint64_t bytes_acknowledged_ = 0;  // Of those that OpenSSL has read.
};

}  // namespace cuckood::server
