#pragma once

#include "protocol/tls.hpp"
#include "server/options/options.hpp"

namespace cuckood::server {

// One reading of the certificate files. Constant once made, and thread-safe.
class TlsContext {
 public:
  // Throws StartError.
  explicit TlsContext(const TlsSettings& settings);

  // The server's side of a connection, before its handshake, or null if there is no memory for one.
  // It may outlive the context.
  [[nodiscard]] protocol::TlsSessionPointer open_session(int socket, Encryption encryption) const;

 private:
  protocol::TlsContextPointer context_;
  int usual_verification_;
};

}  // namespace cuckood::server
