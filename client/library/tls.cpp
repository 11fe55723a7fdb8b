#include "client/library/tls.hpp"

#include "client/library/failure.hpp"
#include "client/library/text.hpp"
#include "protocol/tls/client_side.hpp"

namespace cuckood::client {
namespace {

using protocol::kMaxTlsRecordBytes;
using protocol::take_tls_error;

constexpr std::size_t kMaxBytesEncryptedAtOnce = 4 * kMaxTlsRecordBytes;

void feed(SSL* session, Bytes& incoming) {
  ERR_clear_error();
  std::size_t written = 0;
  BIO_write_ex(SSL_get_rbio(session), incoming.data(), incoming.size(), &written);
  incoming.consume(written);
}

void collect(SSL* session, Bytes& outgoing) {
  BIO* records = SSL_get_wbio(session);
  const std::size_t size = BIO_ctrl_pending(records);
  char* const room = outgoing.prepare(size);
  std::size_t read = 0;
  BIO_read_ex(records, room, size, &read);
  outgoing.commit(room + read);
}

}  // namespace

struct TlsContext::State {
  protocol::TlsContextPointer context;
  std::string server_name;
};

TlsContext::TlsContext(const TlsOptions& options) try
    : state_{std::make_unique<State>(
          State{protocol::make_client_context(options.ca_file, options.certificate_file,
                                              options.key_file),
                options.server_name})} {
} catch (const protocol::BadTlsFile& bad) {
  throw Failure{Status::kInvalidArgument,
                "cannot use the " + bad.what + " in " + quote(bad.path) + ": " + bad.why};
}

TlsContext::~TlsContext() = default;

struct TlsChannel::State {
  protocol::TlsSessionPointer session;
};

TlsChannel::TlsChannel(const TlsContext& context, const std::string& host)
    : state_{std::make_unique<State>()} {
  state_->session.reset(SSL_new(context.state_->context.get()));
  SSL* session = state_->session.get();
  if (session == nullptr) throw std::bad_alloc{};
  SSL_set_bio(session, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  const std::string& name =
      context.state_->server_name.empty() ? host : context.state_->server_name;
  if (protocol::expect_name(session, name)) return;
  throw Failure{Status::kInvalidArgument,
                "TLS needs a name for the server, and " + quote(name) + " is not one"};
}

TlsChannel::~TlsChannel() = default;

bool TlsChannel::shake_hands() {
  SSL* session = state_->session.get();
  // A server with no TLS, or at its connection limit, answers with a line that says more than
  // OpenSSL's complaint about it would.
  const bool is_first_answer = BIO_number_written(SSL_get_rbio(session)) == 0 && !incoming.empty();
  if (std::string_view answer = view(incoming); is_first_answer && answer[0] >= ' ') {
    throw Failure{Status::kUnreachable,
                  "the server answered in plain text: " + quote(trim(take_until(answer, '\n')))};
  }
  feed(session, incoming);
  const int error = SSL_get_error(session, SSL_connect(session));
  collect(session, outgoing);
  if (error == SSL_ERROR_NONE || error == SSL_ERROR_WANT_READ) return error == SSL_ERROR_NONE;
  std::string why = take_tls_error();
  if (const long verdict = SSL_get_verify_result(session); verdict != X509_V_OK) {
    why = std::string{"the server's certificate was refused: "} +
          X509_verify_cert_error_string(verdict);
  }
  throw Failure{Status::kUnreachable, why};
}

void TlsChannel::encrypt_some(Bytes& plain) {
  if (plain.empty()) return;
  SSL* session = state_->session.get();
  const std::size_t size = std::min(plain.size(), kMaxBytesEncryptedAtOnce);
  std::size_t written = 0;
  if (SSL_write_ex(session, plain.data(), size, &written) != 1) {
    throw Failure{Status::kDisconnected, "TLS failed: " + take_tls_error()};
  }
  plain.consume(written);
  collect(session, outgoing);
}

void TlsChannel::decrypt(Bytes& plain) {
  SSL* session = state_->session.get();
  feed(session, incoming);
  const std::size_t size_before = plain.size();
  while (true) {
    char* const room = plain.prepare(kMaxTlsRecordBytes);
    std::size_t read = 0;
    if (SSL_read_ex(session, room, plain.room(), &read) != 1) break;
    plain.commit(room + read);
  }
  const int error = SSL_get_error(session, 0);
  if (error == SSL_ERROR_WANT_READ) return;
  // The server's last words come first. The next read finds the socket closed.
  if (error == SSL_ERROR_ZERO_RETURN && plain.size() > size_before) return;
  throw Failure{Status::kDisconnected, error == SSL_ERROR_ZERO_RETURN
                                           ? "the server closed the connection"
                                           : "TLS failed: " + take_tls_error()};
}

}  // namespace cuckood::client
