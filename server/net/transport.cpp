#include "server/net/transport.hpp"

#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cerrno>

#include "server/net/tls_stream.hpp"

namespace cuckood::server {
namespace {

Transport::Moved outcome_of(ssize_t returned) {
  if (returned > 0) return {static_cast<std::size_t>(returned)};
  return {0, returned == 0 || (errno != EAGAIN && errno != EINTR)};
}

}  // namespace

Transport::Transport(int socket, std::unique_ptr<TlsStream> tls)
    : socket_{socket}, tls_{std::move(tls)} {}

Transport::~Transport() = default;

Transport::Moved Transport::read(std::span<iovec> pieces) const {
  if (tls_) return tls_->read(pieces);
  if (pieces.size() == 1)
    return outcome_of(recv(socket_, pieces[0].iov_base, pieces[0].iov_len, 0));
  msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
  return outcome_of(recvmsg(socket_, &message, 0));
}

Transport::Moved Transport::write(std::span<iovec> pieces) const {
  if (tls_) return tls_->write(pieces);
  if (pieces.size() == 1) {
    return outcome_of(send(socket_, pieces[0].iov_base, pieces[0].iov_len, MSG_NOSIGNAL));
  }
  const msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
  return outcome_of(sendmsg(socket_, &message, MSG_NOSIGNAL));
}

bool Transport::has_unread_input() const {
  if (tls_ && tls_->has_buffered_input()) return true;
  int bytes = 0;
  return ioctl(socket_, FIONREAD, &bytes) == 0 && bytes > 0;
}

void Transport::end_writing() {
  tls_.reset();
  shutdown(socket_, SHUT_WR);
}

}  // namespace cuckood::server
