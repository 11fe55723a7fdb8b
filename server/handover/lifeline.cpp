#include "server/handover/lifeline.hpp"

#include <sys/socket.h>

#include <cerrno>

#include "server/os/transport.hpp"

namespace cuckood::server {

void SocketLifeline::send(Word word) {
  // If the word cannot be sent, the link must not end in good order.
  if (::send(socket(), &word, 1, MSG_NOSIGNAL) != 1) SocketTransport{socket()}.discard_on_closing();
}

Lifeline::Event SocketLifeline::receive() {
  std::uint8_t word = 0;
  const ssize_t size = recv(socket(), &word, 1, MSG_DONTWAIT);
  if (size == 1) return word;
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return kNothing;
  // Only the other process can end a Unix socket, in whatever way.
  return path_ == Path::kOneHost || (path_ == Path::kDirect && size == 0) ? kClosed : kBroken;
}

}  // namespace cuckood::server
