#pragma once

#include "protocol/tls/openssl.hpp"
#include "server/handover/pump.hpp"
#include "server/moving/move.hpp"
#include "server/net/listen.hpp"

namespace cuckood::server {

// A move from memcached, with its sockets and its thread.
class MovingIn {
 public:
  // Reads the files for the login and for TLS, and resolves the address. Throws StartError.
  explicit MovingIn(Service& service);

  // Returns when the phase is known. Throws StartError if memcached cannot be followed.
  void meet();
  void start() { thread_ = pump_.run("move", std::bind_front(&MovingIn::step, this)); }
  // If so, memcached may have been the owner of the keys more lately than this server.
  [[nodiscard]] bool is_under_way() const { return move_.phase() != moving::Phase::kFinished; }

 private:
  [[nodiscard]] moving::Dialled dial();
  [[nodiscard]] protocol::TlsSessionPointer open_session() const;
  std::chrono::milliseconds step();
  void send_from_worker();

  const MoveOptions& options_;
  const std::vector<SocketAddress> addresses_ = addresses_to_dial(options_.from);
  std::size_t next_address_ = 0;
  protocol::TlsContextPointer tls_;
  Pump pump_;
  std::mutex mutex_;  // For the move.
  moving::Move move_;
  std::jthread thread_;
};

}  // namespace cuckood::server
