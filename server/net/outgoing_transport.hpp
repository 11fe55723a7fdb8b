#pragma once

#include "server/net/listen.hpp"
#include "server/net/tls_stream.hpp"

namespace cuckood::server {

// A connection to another server, which it owns. Reading and writing drive its handshake.
class OutgoingTransport final : public TlsStream {
 public:
  // With no session, it is plain.
  OutgoingTransport(const SocketAddress& address, protocol::TlsSessionPointer session)
      : OutgoingTransport{begin_connecting(address), std::move(session)} {}

  Moved read(std::span<iovec> pieces) override;
  Moved write(std::span<iovec> pieces) override;
  [[nodiscard]] int socket() const { return socket_; }
  // Empty until it has ended.
  [[nodiscard]] const std::string& why_it_ended() const { return why_; }

 private:
  OutgoingTransport(std::pair<Descriptor, int> connecting, protocol::TlsSessionPointer session);

  template <class Move>
  Moved once_open(Move move);
  void fail(std::string_view why) override;

  const Descriptor owned_;
  std::string why_;
};

}  // namespace cuckood::server
