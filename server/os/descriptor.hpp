#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <string>
#include <utility>

namespace cuckood::server {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_{number} {}
  Descriptor(Descriptor&& other) noexcept : number_{other.release()} {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  [[nodiscard]] int get() const { return number_; }
  // It has no number if none is left.
  [[nodiscard]] Descriptor copy() const { return Descriptor{fcntl(number_, F_DUPFD_CLOEXEC, 0)}; }
  [[nodiscard]] int release() { return std::exchange(number_, -1); }

 private:
  int number_ = -1;
};

// A socket's ends, as memcached writes them: tcp:127.0.0.1:11211, tcp6:[::1]:11211 or
// unix:/run/cache.sock.
[[nodiscard]] std::string local_address(int socket);
[[nodiscard]] std::string peer_address(int socket);

}  // namespace cuckood::server
