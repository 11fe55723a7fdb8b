#pragma once

#include <memory>
#include <string>

#include "client/library/client.hpp"
#include "client/library/queue.hpp"

namespace cuckood::client {

// Whom to trust and what to present. Thread-safe.
class TlsContext {
 public:
  // Reads the files, or throws Failure.
  explicit TlsContext(const TlsOptions& options);
  ~TlsContext();

 private:
  friend class TlsChannel;
  struct State;
  std::unique_ptr<State> state_;
};

// Turns plain bytes into TLS records and back. Its owner moves the records, so that OpenSSL never
// touches the socket and cannot raise SIGPIPE. Everything here throws Failure.
class TlsChannel {
 public:
  // The server's certificate must name `host`, unless the context has a name of its own.
  TlsChannel(const TlsContext& context, const std::string& host);
  ~TlsChannel();

  // Takes the handshake as far as `incoming` allows, and returns whether it is complete.
  [[nodiscard]] bool shake_hands();
  // Moves a bounded amount from `plain` to `outgoing`.
  void encrypt_some(Bytes& plain);
  // Moves every whole record from `incoming` to `plain`.
  void decrypt(Bytes& plain);

  Bytes incoming;
  Bytes outgoing;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cuckood::client
