#include "server/security/tls_context.hpp"

#include <fmt/format.h>

#include <array>
#include <ctime>

namespace cuckood::server {
namespace {

using protocol::take_tls_error;

constexpr int kRequireCertificate = SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT;
// By ssl_verify_mode. The last differs only in a renegotiation, and there are none.
constexpr std::array kVerifications{SSL_VERIFY_NONE, SSL_VERIFY_PEER, kRequireCertificate,
                                    kRequireCertificate};
constexpr long kMaxClientChainBytes = 32 * 1024;

[[noreturn]] void fail(std::string_view setting, std::string_view value, std::string_view why) {
  throw StartError{fmt::format("cannot use {} {}: {}", setting, in_quotes(value), why)};
}

void load_identity(SSL_CTX* context, const TlsOptions& settings) {
  if (SSL_CTX_use_certificate_chain_file(context, settings.chain_file.c_str()) != 1) {
    const bool is_not_pem = ERR_GET_LIB(ERR_peek_error()) == ERR_LIB_PEM;
    const std::string reason = take_tls_error();
    fail("ssl_chain_cert", settings.chain_file,
         is_not_pem ? fmt::format("it is not certificates in PEM ({})", reason) : reason);
  }
  const std::string& key_file = settings.key_file.empty() ? settings.chain_file : settings.key_file;
  const std::string problem = protocol::use_private_key(
      context, key_file, settings.key_is_der ? SSL_FILETYPE_ASN1 : SSL_FILETYPE_PEM);
  if (!problem.empty()) fail("ssl_key", key_file, problem);
}

void load_authorities(SSL_CTX* context, const std::string& path) {
  if (SSL_CTX_load_verify_file(context, path.c_str()) != 1) {
    fail("ssl_ca_cert", path, take_tls_error());
  }
  // Their names tell a client that has several certificates which one to send.
  SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(path.c_str()));
}

}  // namespace

TlsContext::TlsContext(const TlsOptions& settings)
    : settings_{settings}, context_{SSL_CTX_new(TLS_server_method())} {
  SSL_CTX* context = context_.get();
  if (context == nullptr) throw StartError{"cannot start TLS: " + take_tls_error()};
  SSL_CTX_set_min_proto_version(context, settings.needs_1_3 ? TLS1_3_VERSION : TLS1_2_VERSION);
  // Requests carry their own lengths, so a connection that just ends cannot pass off a part of one.
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  // Or each record takes two system calls.
  SSL_CTX_set_read_ahead(context, 1);
  SSL_CTX_set_max_cert_list(context, kMaxClientChainBytes);
  // Sessions are resumed from tickets, which the clients keep.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  if (!settings.resumes_sessions) {
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
    SSL_CTX_set_num_tickets(context, 0);
  }
  if (!settings.ciphers.empty() &&
      SSL_CTX_set_cipher_list(context, settings.ciphers.c_str()) != 1) {
    fail("ssl_ciphers", settings.ciphers, take_tls_error());
  }
  load_identity(context, settings);
  if (!settings.ca_file.empty()) load_authorities(context, settings.ca_file);
}

std::int64_t TlsContext::expiry_unix_seconds() const {
  std::tm time{};
  ASN1_TIME_to_tm(X509_get0_notAfter(SSL_CTX_get0_certificate(context_.get())), &time);
  return timegm(&time);
}

protocol::TlsSessionPointer TlsContext::open_session(int socket, Encryption encryption) const {
  protocol::TlsSessionPointer session{SSL_new(context_.get())};
  if (!session || SSL_set_fd(session.get(), socket) != 1) return nullptr;
  const int verification = kVerifications.at(settings_.verify_mode_for(encryption));
  SSL_set_verify(session.get(), verification, nullptr);
  // A ticket from a listener that asks for no certificate must not open one that does.
  const auto scope = static_cast<unsigned char>(verification);
  SSL_set_session_id_context(session.get(), &scope, sizeof scope);
  SSL_set_accept_state(session.get());
  return session;
}

}  // namespace cuckood::server
