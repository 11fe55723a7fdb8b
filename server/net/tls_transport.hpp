#pragma once

#include "server/net/tls_stream.hpp"
#include "server/service/service.hpp"

namespace cuckood::server {

// A client's TLS. Reading drives the handshake. It counts and logs its own failures.
class TlsTransport final : public TlsStream {
 public:
  // All three must outlive it.
  TlsTransport(const Service& service, ThreadCounts& counts, const Client& client)
      : TlsStream{client.socket()}, service_{service}, counts_{counts}, client_{client} {}
  ~TlsTransport() override { close_session(); }

  Moved read(std::span<iovec> pieces) override;
  void end_writing() override;

 private:
  // Tells the client that nothing was cut off, if the socket has room for that.
  void close_session();
  void open_session();
  void shake_hands();
  void fail(std::string_view why) override;

  const Service& service_;
  ThreadCounts& counts_;
  const Client& client_;
};

}  // namespace cuckood::server
