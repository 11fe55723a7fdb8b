#pragma once

#include "protocol/tls.hpp"
#include "server/net/transport.hpp"
#include "server/service.hpp"

namespace cuckood::server {

// TLS on a socket that does not block. Reading drives the handshake. It counts and logs its own
// failures, after which both directions are over.
class TlsStream {
 public:
  // All three must outlive it.
  TlsStream(const Service& service, Counters& counters, const Client& client);
  // Tells the client that nothing was cut off, if the socket has room for that.
  ~TlsStream();

  [[nodiscard]] Transport::Moved read(std::span<iovec> pieces);
  // What it does not take must start the next write, since OpenSSL may have sent a part of it.
  [[nodiscard]] Transport::Moved write(std::span<iovec> pieces);

  [[nodiscard]] bool is_shaking_hands() const { return state_ == State::kShakingHands; }
  [[nodiscard]] bool is_handshake_overdue(store::Now now) const;
  // Whether read() has more to give, though the socket may never again become readable.
  [[nodiscard]] bool has_buffered_input() const { return has_buffered_input_; }
  // Whether read() cannot go on until the socket is writable.
  [[nodiscard]] bool must_write_to_read() const { return must_write_to_read_; }

 private:
  enum class State : std::uint8_t { kShakingHands, kOpen, kFailed };

  void open_session();
  void shake_hands();
  // For a call into OpenSSL that did not succeed. Returns its SSL_ERROR_* code.
  int explain(int returned);
  void fail(std::string_view why);

  const Service& service_;
  Counters& counters_;
  const Client& client_;
  const store::Tick opened_at_;
  protocol::TlsSessionPointer session_;  // Null until the client speaks.
  State state_ = State::kShakingHands;
  bool has_buffered_input_ = false;
  bool must_write_to_read_ = false;
};

}  // namespace cuckood::server
