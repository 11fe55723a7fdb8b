#include "server/handover/meeting.hpp"

#include <openssl/hmac.h>
#include <poll.h>
#include <sys/socket.h>

#include "protocol/text/words.hpp"
#include "server/config/values.hpp"
#include "server/handover/unix_transport.hpp"
#include "server/net/tls_stream.hpp"
#include "server/os/log.hpp"
#include "server/os/text_file.hpp"

namespace cuckood::server {
namespace {

using SharedSecret = std::array<unsigned char, 32>;

unsigned give_secret(SSL* session, unsigned char* into) {
  const auto& secret = *static_cast<const SharedSecret*>(SSL_get_app_data(session));
  std::ranges::copy(secret, into);
  return sizeof secret;
}

// TLS 1.3 with a pre-shared key. Neither side has a certificate, and the successor trusts none.
protocol::TlsSessionPointer open_keyed_session(int socket, bool is_successor,
                                               SharedSecret& secret) {
  const protocol::TlsContextPointer context{SSL_CTX_new(TLS_method())};
  protocol::TlsSessionPointer session{context ? SSL_new(context.get()) : nullptr};
  SSL* const ssl = session.get();
  if (ssl == nullptr || SSL_set_fd(ssl, socket) != 1 ||
      SSL_set_ciphersuites(ssl, "TLS_AES_128_GCM_SHA256") != 1)
    throw MeetingFailed{"TLS cannot start: " + protocol::take_tls_error()};
  SSL_set_min_proto_version(ssl, TLS1_3_VERSION);
  SSL_set_mode(ssl, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_set_num_tickets(ssl, 0);
  SSL_set_app_data(ssl, &secret);
  if (is_successor) {
    SSL_set_verify(ssl, SSL_VERIFY_PEER, nullptr);
    SSL_set_psk_client_callback(
        ssl, [](SSL* own, const char*, char* name, unsigned, unsigned char* into, unsigned) {
          std::ranges::copy("cuckood", name);
          return give_secret(own, into);
        });
    SSL_set_connect_state(ssl);
  } else {
    SSL_set_psk_server_callback(ssl, [](SSL* own, const char*, unsigned char* into, unsigned) {
      return give_secret(own, into);
    });
    SSL_set_accept_state(ssl);
  }
  return session;
}

}  // namespace

void Offer::write(Channel& channel) && {
  FrameWriter frame{channel.out, Said::kOffer};
  frame.put(numbers).put_text(release);
  if (channel.passage == nullptr) return;
  frame.put_text(unix_socket_path).put_text(snapshot_path);
  for (std::vector<Descriptor>* list : {&listeners, &metrics_listeners, &disk_files}) {
    frame.put(static_cast<std::uint16_t>(list->size()));
    for (Descriptor& descriptor : *list) channel.passage->send(std::move(descriptor));
  }
  for (const std::uint64_t bytes : disk_bytes_asked) frame.put(bytes);
}

Offer Offer::read(Frame frame, Passage* passage) {
  Offer offer{frame.take<Numbers>()};
  offer.release = frame.take_text();
  if (offer.numbers.tunnels == 0 || offer.numbers.tunnels > kMostTunnels) throw store::Malformed{};
  if (passage == nullptr) return offer;
  offer.unix_socket_path = frame.take_text();
  offer.snapshot_path = frame.take_text();
  for (std::vector<Descriptor>* list :
       {&offer.listeners, &offer.metrics_listeners, &offer.disk_files}) {
    for (auto left = frame.take<std::uint16_t>(); left != 0; --left)
      list->push_back(passage->receive());
  }
  offer.disk_bytes_asked.resize(offer.disk_files.size());
  for (std::uint64_t& bytes : offer.disk_bytes_asked) bytes = frame.take<std::uint64_t>();
  return offer;
}

void Handshake::await(short events) {
  constexpr int kMillisecondsPerLook = 50;
  pollfd wanted{socket(), events};
  do {
    if (stop_.stop_requested() || std::chrono::steady_clock::now() > deadline_)
      throw MeetingFailed{fmt::format("it did not answer within {} s", kPatience.count())};
  } while (poll(&wanted, 1, kMillisecondsPerLook) <= 0);
}

bool Handshake::has_other_hung_up() {
  await(POLLIN);
  char byte = 0;
  return recv(socket(), &byte, 1, MSG_PEEK) != 1;
}

// A new socket has room for these few bytes.
void Handshake::write(std::string_view bytes) {
  if (send(socket(), bytes.data(), bytes.size(), MSG_NOSIGNAL) != std::ssize(bytes))
    throw MeetingFailed{"it hung up"};
}

std::string Handshake::read(std::size_t most) {
  std::string bytes;
  while (bytes.size() < most && !bytes.ends_with('\n')) {
    char byte = 0;
    const ssize_t size = recv(socket(), &byte, 1, 0);
    if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR)) break;
    size == 1 ? bytes.push_back(byte) : await(POLLIN);
  }
  return bytes;
}

void Handshake::prove_key(std::string_view key, std::string_view place) {
  const std::string purpose = fmt::format("cuckood handover at {}", place);
  SharedSecret secret{};
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
           reinterpret_cast<const unsigned char*>(purpose.data()), purpose.size(), secret.data(),
           nullptr) == nullptr)
    throw MeetingFailed{"TLS cannot start: " + protocol::take_tls_error()};
  session_ = open_keyed_session(socket(), side_ == Side::kSuccessor, secret);
  for (int returned = 0; (returned = SSL_do_handshake(session_.get())) != 1;) {
    const int error = SSL_get_error(session_.get(), returned);
    if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) {
      throw MeetingFailed{fmt::format("the two do not have the same --handover-key ({})",
                                      protocol::take_tls_error())};
    }
    await(error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT);
  }
  SSL_set_app_data(session_.get(), nullptr);
}

void Handshake::begin_frames(bool is_through_door) {
  const int number = socket();
  if (!is_through_door) {
    SSL_set_read_ahead(session_.get(), 1);
    SSL_set_default_read_buffer_len(session_.get(), 64 * 1024);
    channel_.emplace(std::move(socket_), std::make_unique<TlsStream>(number, std::move(session_)));
    return;
  }
  auto transport = std::make_unique<UnixTransport>(number);
  Passage* const passage = transport.get();
  channel_.emplace(std::move(socket_), std::move(transport), passage);
}

void Handshake::flush() {
  while (channel_->send(), !channel_->out.empty()) await(POLLOUT);
}

Frame Handshake::await_frame() {
  flush();
  while (true) {
    if (const std::optional<Frame> frame = channel_->next()) return *frame;
    if (channel_->has_ended()) throw MeetingFailed{"it hung up"};
    if (!channel_->receive() && !channel_->has_ended()) await(POLLIN);
  }
}

std::string read_handover_key(const std::string& path) try {
  constexpr std::size_t kMostKeyBytes = 64 * 1024;
  std::string key = trimmed(read_text_file(path, kMostKeyBytes));
  if (key.empty()) throw StartError{"it is empty"};
  return key;
} catch (const StartError& error) {
  throw StartError{fmt::format("cannot use --handover-key {}: {}", in_quotes(path), error.what())};
}

bool is_same_user(int socket) {
  constexpr uid_t kUnmappedUser = 65534;  // Every user outside our namespace seems to be this one.
  ucred other{};
  socklen_t size = sizeof other;
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &other, &size) == 0 &&
         other.uid == geteuid() && (other.uid != kUnmappedUser || other.pid != 0);
}

std::uint16_t port_of(std::string_view address) {
  if (!address.starts_with("tcp")) return 0;
  return protocol::to_number<std::uint16_t>(address.substr(address.rfind(':') + 1)).value_or(0);
}

}  // namespace cuckood::server
