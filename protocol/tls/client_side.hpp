#pragma once

#include <openssl/x509v3.h>

#include "protocol/tls/openssl.hpp"

// What the side that connects needs of OpenSSL.

namespace cuckood::protocol {

struct BadTlsFile {
  std::string what;
  std::string path;
  std::string why;
};

// Without `ca_file`, it trusts the system's authorities. The key may be in the certificate's file.
// Throws BadTlsFile.
[[nodiscard]] inline TlsContextPointer make_client_context(const std::string& ca_file,
                                                           const std::string& certificate_file,
                                                           const std::string& key_file) {
  ERR_clear_error();
  TlsContextPointer context{SSL_CTX_new(TLS_client_method())};
  if (!context) throw std::bad_alloc{};
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  if (ca_file.empty()) {
    SSL_CTX_set_default_verify_paths(context.get());
  } else if (SSL_CTX_load_verify_file(context.get(), ca_file.c_str()) != 1) {
    throw BadTlsFile{"authorities", ca_file, take_tls_error()};
  }
  if (certificate_file.empty()) {
    if (!key_file.empty()) throw BadTlsFile{"key", key_file, "no certificate was given"};
    return context;
  }
  if (SSL_CTX_use_certificate_chain_file(context.get(), certificate_file.c_str()) != 1)
    throw BadTlsFile{"certificate", certificate_file, take_tls_error()};
  const std::string& path = key_file.empty() ? certificate_file : key_file;
  if (const std::string problem = use_private_key(context.get(), path); !problem.empty())
    throw BadTlsFile{"key", path, problem};
  return context;
}

// Has the server's certificate checked for that name or address. Returns false if it is neither.
[[nodiscard]] inline bool expect_name(SSL* session, const std::string& name) {
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), name.c_str()) == 1) return true;
  SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  // An empty name would turn the check off.
  return !name.empty() && SSL_set1_host(session, name.c_str()) == 1 &&
         SSL_set_tlsext_host_name(session, name.c_str()) == 1;
}

}  // namespace cuckood::protocol
