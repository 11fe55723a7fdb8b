#pragma once

#include "protocol/tls/openssl.hpp"
#include "server/net/transport.hpp"
#include "server/service/service.hpp"

namespace cuckood::server {

// TLS on a socket that does not block. Reading drives the handshake. It counts and logs its own
// failures, after which both directions are over.
class TlsTransport final : public SocketTransport {
 public:
  // All three must outlive it.
  TlsTransport(const Service& service, ThreadCounts& counts, const Client& client)
      : SocketTransport{client.socket()}, service_{service}, counts_{counts}, client_{client} {}
  ~TlsTransport() override { close_session(); }

  Moved read(std::span<iovec> pieces) override;
  // What it does not take must start the next write, since OpenSSL may have sent a part of it.
  Moved write(std::span<iovec> pieces) override;
  [[nodiscard]] std::size_t unread_bytes() const override {
    return (read_needs_ == ReadNeeds::kNothing ? 1 : 0) + SocketTransport::unread_bytes();
  }
  void acknowledge_input() override;
  void end_writing() override;
  [[nodiscard]] ReadNeeds read_needs() const override { return read_needs_; }
  [[nodiscard]] bool is_shaking_hands() const override { return state_ == State::kShakingHands; }

 private:
  enum class State : std::uint8_t { kShakingHands, kOpen, kFailed, kEnded };

  // Tells the client that nothing was cut off, if the socket has room for that.
  void close_session();
  void open_session();
  void shake_hands();
  // For a call into OpenSSL that did not succeed. Returns its SSL_ERROR_* code.
  int explain(int returned);
  void fail(std::string_view why);

  const Service& service_;
  ThreadCounts& counts_;
  const Client& client_;
  protocol::TlsSessionPointer session_;   // Null until the client speaks.
  std::uint64_t bytes_acknowledged_ = 0;  // Of those that OpenSSL has read.
  State state_ = State::kShakingHands;
  // kNothing while read() has more to give, though the socket may never again become readable.
  ReadNeeds read_needs_ = ReadNeeds::kReadableSocket;
};

}  // namespace cuckood::server
