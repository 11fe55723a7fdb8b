#include "client/library/socket.hpp"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace cuckood::client {
namespace {

constexpr std::size_t kMinReadBytes = 16 * 1024;
// No more is encrypted while this much waits for the kernel.
constexpr std::size_t kMaxUnsentTlsBytes = 16 * 1024;

Failure system_failure(Status status, const char* what, int error) {
  return {status, what + (": " + std::generic_category().message(error))};
}

// The events that happened, or 0 once the deadline has passed.
short wait_for(int descriptor, short events, Clock::time_point deadline) {
  constexpr std::chrono::milliseconds kLongestPoll = std::chrono::hours{1};
  for (auto now = Clock::now(); now < deadline; now = Clock::now()) {
    const auto wait = std::min(kLongestPoll, ceil<std::chrono::milliseconds>(deadline - now));
    pollfd watched{descriptor, events, 0};
    if (::poll(&watched, 1, static_cast<int>(wait.count())) > 0) return watched.revents;
  }
  return 0;
}

// In the place of a closed standard output, it would send what the program prints to the server.
Descriptor new_socket(int family) {
  Descriptor socket{::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  if (socket.get() < 0 || socket.get() > STDERR_FILENO) return socket;
  return Descriptor{::fcntl(socket.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1)};
}

Descriptor connect_to(const sockaddr* peer, socklen_t peer_bytes, Clock::time_point deadline) {
  Descriptor socket = new_socket(peer->sa_family);
  int error = socket.get() < 0 || ::connect(socket.get(), peer, peer_bytes) < 0 ? errno : 0;
  if (error == EINPROGRESS) {
    error = ETIMEDOUT;
    socklen_t error_bytes = sizeof error;
    if (wait_for(socket.get(), POLLOUT, deadline) != 0) {
      ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &error_bytes);
    }
  }
  if (error != 0) throw system_failure(Status::kUnreachable, "cannot connect", error);
  return socket;
}

Descriptor connect_unix(const Address& address, Clock::time_point deadline) {
  sockaddr_un peer{.sun_family = AF_UNIX};
  address.path.copy(peer.sun_path, sizeof peer.sun_path - 1);
  return connect_to(reinterpret_cast<const sockaddr*>(&peer), sizeof peer, deadline);
}

Descriptor connect_tcp(const Address& address, Clock::time_point deadline) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const std::string port = std::to_string(address.port);
  if (const int error = ::getaddrinfo(address.host.c_str(), port.c_str(), &hints, &found)) {
    throw Failure{Status::kUnreachable,
                  std::string{"cannot find the host: "} + ::gai_strerror(error)};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{found, ::freeaddrinfo};
  for (const addrinfo* peer = found;; peer = peer->ai_next) {
    try {
      Descriptor socket = connect_to(peer->ai_addr, peer->ai_addrlen, deadline);
      const int on = 1;
      ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
      return socket;
    } catch (const Failure&) {
      if (peer->ai_next == nullptr) throw;
    }
  }
}

void throw_unless_transient(int error) {
  if (error == EAGAIN || error == EINTR) return;
  throw system_failure(Status::kDisconnected, "lost the connection", error);
}

void send_raw(int descriptor, Bytes& output) {
  if (output.empty()) return;
  const ssize_t sent = ::send(descriptor, output.data(), output.size(), MSG_NOSIGNAL);
  if (sent < 0) return throw_unless_transient(errno);
  output.consume(sent);
}

void receive_raw(int descriptor, Bytes& input) {
  char* const room = input.prepare(kMinReadBytes);
  const ssize_t received = ::recv(descriptor, room, input.room(), 0);
  if (received < 0) return throw_unless_transient(errno);
  if (received == 0) throw Failure{Status::kDisconnected, "the server closed the connection"};
  input.commit(room + received);
}

short await_traffic(int descriptor, bool has_unsent, Clock::time_point deadline) {
  const short events = wait_for(descriptor, has_unsent ? POLLIN | POLLOUT : POLLIN, deadline);
  if (events == 0) throw Failure{Status::kTimeout, "timed out waiting for a reply"};
  return events;
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

Socket::Socket(const Address& address, const TlsContext* tls, Clock::time_point deadline)
    : descriptor_{address.path.empty() ? connect_tcp(address, deadline)
                                       : connect_unix(address, deadline)} {
  if (tls == nullptr) return;
  tls_ = std::make_unique<TlsChannel>(*tls, address.host);
  shake_hands(deadline);
}

void Socket::shake_hands(Clock::time_point deadline) try {
  while (!tls_->shake_hands()) {
    send_raw(descriptor(), tls_->outgoing);
    const short events = await_traffic(descriptor(), !tls_->outgoing.empty(), deadline);
    if (events != POLLOUT) receive_raw(descriptor(), tls_->incoming);
  }
} catch (const Failure& failure) {
  throw Failure{Status::kUnreachable, std::string{"the TLS handshake failed: "} + failure.what()};
}

void Socket::send_some(Bytes& output) {
  if (!tls_) return send_raw(descriptor(), output);
  do {
    if (tls_->outgoing.size() < kMaxUnsentTlsBytes) tls_->encrypt_some(output);
    send_raw(descriptor(), tls_->outgoing);
  } while (tls_->outgoing.empty() && !output.empty());
}

void Socket::receive_some(Bytes& input) {
  receive_raw(descriptor(), tls_ ? tls_->incoming : input);
  if (tls_) tls_->decrypt(input);
}

Reply Socket::await_reply(Bytes& output, Bytes& input, ReplyParser parse,
                          Clock::time_point deadline) {
  while (true) {
    const Reply reply = parse(view(input));
    if (reply.kind != Reply::Kind::kIncomplete) {
      input.consume(reply.wire_bytes);
      return reply;
    }
    send_some(output);
    if (await_traffic(descriptor(), has_unsent(output), deadline) != POLLOUT) receive_some(input);
  }
}

bool Socket::spoiled() const {
  pollfd watched{descriptor(), POLLIN, 0};
  return ::poll(&watched, 1, 0) > 0;
}

}  // namespace cuckood::client
