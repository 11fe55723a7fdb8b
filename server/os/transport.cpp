#include "server/os/transport.hpp"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cerrno>
#include <utility>

namespace cuckood::server {
namespace {

Transport::Moved outcome_of(ssize_t returned) {
  if (returned > 0) return {static_cast<std::size_t>(returned)};
  return {0, returned == 0 || (errno != EAGAIN && errno != EINTR)};
}

std::size_t queued_bytes(int socket, unsigned long queue) {
  int bytes = 0;
  return ioctl(socket, queue, &bytes) == 0 ? bytes : 0;
}

// In musl, msghdr has padding members and an int for the count.
msghdr message_of(std::span<iovec> pieces) {
  msghdr message{};
  message.msg_iov = pieces.data();
  message.msg_iovlen = static_cast<decltype(message.msg_iovlen)>(pieces.size());
  return message;
}

}  // namespace

Transport::Moved SocketTransport::read(std::span<iovec> pieces) {
  msghdr message = message_of(pieces);
  const Moved moved =
      outcome_of(pieces.size() == 1 ? recv(socket_, pieces[0].iov_base, pieces[0].iov_len, 0)
                                    : recvmsg(socket_, &message, 0));
  owes_acknowledgement_ |= moved.bytes != 0;
  return moved;
}

Transport::Moved SocketTransport::write(std::span<iovec> pieces) {
  owes_acknowledgement_ = false;
  if (pieces.size() == 1) {
    return outcome_of(send(socket_, pieces[0].iov_base, pieces[0].iov_len, MSG_NOSIGNAL));
  }
  const msghdr message = message_of(pieces);
  return outcome_of(sendmsg(socket_, &message, MSG_NOSIGNAL));
}

std::size_t SocketTransport::unread_bytes() const { return queued_bytes(socket_, SIOCINQ); }

std::size_t SocketTransport::undelivered_bytes() const { return queued_bytes(socket_, SIOCOUTQ); }

void SocketTransport::acknowledge_input() {
  if (!std::exchange(owes_acknowledgement_, false)) return;
  // With an even value, Linux goes back to delaying afterwards, so that replies still carry theirs.
  const int once = 2;
  setsockopt(socket_, IPPROTO_TCP, TCP_QUICKACK, &once, sizeof once);
}

void SocketTransport::allow_more_unsent() {
  const int most_unsent_bytes = 1 << 20;
  setsockopt(socket_, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &most_unsent_bytes, sizeof most_unsent_bytes);
}

void SocketTransport::end_writing() { shutdown(socket_, SHUT_WR); }

void SocketTransport::discard_on_closing() {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  setsockopt(socket_, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

void SocketTransport::probe() {
  // An urgent byte is not part of the stream, but a closed socket answers it with a reset.
  send(socket_, "\n", 1, MSG_OOB | MSG_NOSIGNAL);
  // For a client that closes later.
  const int seconds = 5;
  setsockopt(socket_, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);
}

bool SocketTransport::has_gone() const {
  pollfd hang_up{.fd = socket_};
  return poll(&hang_up, 1, 0) > 0;
}

}  // namespace cuckood::server
