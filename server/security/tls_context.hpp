#pragma once

#include "protocol/tls/openssl.hpp"
#include "server/config/options.hpp"

namespace cuckood::server {

// One reading of the certificate files. Constant once made, and thread-safe.
class TlsContext {
 public:
  // The settings must outlive it. Throws StartError.
  explicit TlsContext(const TlsOptions& settings);

  // Of the server's own certificate.
  [[nodiscard]] std::int64_t expiry_unix_seconds() const;

  // The server's side of a connection, before its handshake, or null if there is no memory for one.
  // It may outlive the context.
  [[nodiscard]] protocol::TlsSessionPointer open_session(int socket, Encryption encryption) const;

 private:
  const TlsOptions& settings_;
  protocol::TlsContextPointer context_;
};

}  // namespace cuckood::server
