#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <span>

namespace cuckood::server {

// Reads and writes a socket without blocking. It does not own the socket.
class Transport {
 public:
  struct Moved {
    std::size_t bytes = 0;  // 0 if it would block,
    bool is_over = false;   // or if this direction has ended or failed.
  };

  explicit Transport(int socket) : socket_{socket} {}

  [[nodiscard]] Moved read(std::span<iovec> pieces) const;
  [[nodiscard]] Moved write(std::span<iovec> pieces) const;
  [[nodiscard]] bool has_unread_input() const;
  void end_writing() const;

 private:
  int socket_;
};

}  // namespace cuckood::server
