#include "server/handover/unix_transport.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace cuckood::server {
namespace {

template <std::size_t kMostDescriptors>
struct Message : msghdr {
  Message(std::span<iovec> pieces, std::size_t descriptors) : msghdr{} {
    msg_iov = pieces.data();
    msg_iovlen = static_cast<decltype(msg_iovlen)>(pieces.size());
    msg_control = &control;
    msg_controllen = static_cast<decltype(msg_controllen)>(CMSG_SPACE(descriptors * sizeof(int)));
  }

  [[nodiscard]] cmsghdr& head() { return *reinterpret_cast<cmsghdr*>(control.data()); }
  [[nodiscard]] int* descriptors() { return reinterpret_cast<int*>(control.data() + CMSG_LEN(0)); }

  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostDescriptors * sizeof(int))> control{};
};

}  // namespace

Transport::Moved UnixTransport::read(std::span<iovec> pieces) {
  Message<kMostAtOnce> message{pieces, kMostAtOnce};
  const ssize_t size = recvmsg(socket_, &message, MSG_CMSG_CLOEXEC);
  if (size <= 0) return {0, size == 0 || (errno != EAGAIN && errno != EINTR)};
  if (const cmsghdr& head = message.head();
      message.msg_controllen != 0 && head.cmsg_type == SCM_RIGHTS) {
    for (const int number :
         std::span{message.descriptors(), (head.cmsg_len - CMSG_LEN(0)) / sizeof(int)})
      incoming_.emplace_back(number);
  }
  // If some found no room, the rest would be taken for the wrong clients.
  if ((message.msg_flags & MSG_CTRUNC) != 0) return {0, true};
  return {static_cast<std::size_t>(size)};
}

Transport::Moved UnixTransport::write(std::span<iovec> pieces) {
  if (outgoing_.empty()) return SocketTransport::write(pieces);
  if (outgoing_.size() > kMostAtOnce) return {0, true};
  Message<kMostAtOnce> message{pieces, outgoing_.size()};
  cmsghdr& head = message.head();
  head.cmsg_len = static_cast<decltype(head.cmsg_len)>(CMSG_LEN(outgoing_.size() * sizeof(int)));
  head.cmsg_level = SOL_SOCKET;
  head.cmsg_type = SCM_RIGHTS;
  std::ranges::transform(outgoing_, message.descriptors(), &Descriptor::get);
  const ssize_t size = sendmsg(socket_, &message, MSG_NOSIGNAL);
  // A user may have only so many on their way.
  if (size < 0) return {0, errno != EAGAIN && errno != EINTR && errno != ETOOMANYREFS};
  outgoing_.clear();
  return {static_cast<std::size_t>(size)};
}

Descriptor UnixTransport::receive() {
  if (incoming_.empty()) throw store::Malformed{};
  Descriptor first = std::move(incoming_.front());
  incoming_.pop_front();
  return first;
}

}  // namespace cuckood::server
