#include "server/net/tls_transport.hpp"

#include <sys/socket.h>

#include <array>

#include "protocol/reply.hpp"
#include "server/os/log.hpp"
#include "server/security/tls_context.hpp"

namespace cuckood::server {

void TlsTransport::close_session() {
  if (std::exchange(state_, State::kPlain) != State::kOpen) return;
  SSL_shutdown(session_.get());
  ERR_clear_error();
}

void TlsTransport::end_writing() {
  close_session();
  read_needs_ = ReadNeeds::kReadableSocket;
  SocketTransport::end_writing();
}

// Looking first means that a silent connection costs no session, that a TCP probe is no error, and
// that a client which forgot TLS can be told so.
void TlsTransport::open_session() {
  std::array<char, protocol::kSuccessorsGreeting.size()> first{};
  const ssize_t peeked = recv(socket_, first.data(), first.size(), MSG_PEEK);
  if (peeked < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (peeked <= 0) {
    state_ = State::kFailed;
  } else if (std::string_view{first.data(), first.size()} == protocol::kSuccessorsGreeting) {
    state_ = State::kPlain;  // The session answers that, and runs no command after it.
  } else if (first[0] != SSL3_RT_HANDSHAKE) {
    fail("the client does not speak TLS");
    // Closing with its request unread would reset the connection.
    std::array<char, protocol::kMaxTlsRecordBytes> request;
    recv(socket_, request.data(), request.size(), 0);
    send(socket_, protocol::kTlsRequired.data(), protocol::kTlsRequired.size(), MSG_NOSIGNAL);
  } else {
    session_ = service_.credentials.tls()->open_session(socket_, client_.kind.encryption);
    if (!session_) fail(protocol::take_tls_error());
  }
}

void TlsTransport::shake_hands() {
  if (!session_) open_session();
  if (!session_) return;
  if (const int returned = SSL_do_handshake(session_.get()); returned != 1) {
    const int error = explain(returned);
    if (error == SSL_ERROR_WANT_WRITE) read_needs_ = ReadNeeds::kWritableSocket;
    if (error == SSL_ERROR_ZERO_RETURN) fail("the client hung up");
    return;
  }
  state_ = State::kOpen;
  if (SSL_session_reused(session_.get()) == 0) ++counts_["ssl_new_sessions"];
}

Transport::Moved TlsTransport::read(std::span<iovec> pieces) {
  read_needs_ = ReadNeeds::kReadableSocket;
  if (is_shaking_hands()) shake_hands();
  return TlsStream::read(pieces);
}

void TlsTransport::fail(std::string_view why) {
  ++(is_shaking_hands() ? counts_["ssl_handshake_errors"] : counts_["ssl_proto_errors"]);
  state_ = State::kFailed;
  if (is_logged(Level::kVerbose)) {
    log(Level::kVerbose, "TLS with {} failed: {}", peer_address(socket_), why);
  }
}

}  // namespace cuckood::server
