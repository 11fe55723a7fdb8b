#include "server/net/transport.hpp"

#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cerrno>

namespace cuckood::server {
namespace {

Transport::Moved outcome_of(ssize_t returned) {
  if (returned > 0) return {static_cast<std::size_t>(returned)};
  return {0, returned == 0 || (errno != EAGAIN && errno != EINTR)};
}

}  // namespace

Transport::Moved SocketTransport::read(std::span<iovec> pieces) {
  if (pieces.size() == 1)
    return outcome_of(recv(socket_, pieces[0].iov_base, pieces[0].iov_len, 0));
  msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
  return outcome_of(recvmsg(socket_, &message, 0));
}

Transport::Moved SocketTransport::write(std::span<iovec> pieces) {
  if (pieces.size() == 1) {
    return outcome_of(send(socket_, pieces[0].iov_base, pieces[0].iov_len, MSG_NOSIGNAL));
  }
  const msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
  return outcome_of(sendmsg(socket_, &message, MSG_NOSIGNAL));
}

bool SocketTransport::has_unread_input() const {
  int bytes = 0;
  return ioctl(socket_, FIONREAD, &bytes) == 0 && bytes > 0;
}

void SocketTransport::end_writing() { shutdown(socket_, SHUT_WR); }

}  // namespace cuckood::server
