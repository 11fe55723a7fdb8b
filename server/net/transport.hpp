#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <memory>
#include <span>

namespace cuckood::server {

class TlsStream;

// Reads and writes a socket without blocking, through TLS if it has that. It does not own the
// socket.
class Transport {
 public:
  struct Moved {
    std::size_t bytes = 0;  // 0 if it would block,
    bool is_over = false;   // or if this direction has ended or failed.
  };

  // `tls` is null for a plain socket.
  Transport(int socket, std::unique_ptr<TlsStream> tls);
  ~Transport();

  // Both may change `pieces`. What a write does not take must start the next one.
  [[nodiscard]] Moved read(std::span<iovec> pieces) const;
  [[nodiscard]] Moved write(std::span<iovec> pieces) const;
  [[nodiscard]] bool has_unread_input() const;
  // What is read after this is good only for throwing away.
  void end_writing();

  [[nodiscard]] const TlsStream* tls() const { return tls_.get(); }

 private:
  int socket_;
  std::unique_ptr<TlsStream> tls_;
};

}  // namespace cuckood::server
