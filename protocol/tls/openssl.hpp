#pragma once

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <memory>
#include <string>
#include <system_error>

// What both ends of a TLS connection need of OpenSSL.

namespace cuckood::protocol {

inline constexpr std::size_t kMaxTlsRecordBytes = SSL3_RT_MAX_PLAIN_LENGTH;

struct FreeTls {
  void operator()(SSL_CTX* context) const { SSL_CTX_free(context); }
  void operator()(SSL* session) const { SSL_free(session); }
};
using TlsContextPointer = std::unique_ptr<SSL_CTX, FreeTls>;
using TlsSessionPointer = std::unique_ptr<SSL, FreeTls>;

// The first cause in this thread's queue of errors, which it empties.
[[nodiscard]] inline std::string take_tls_error() {
  const unsigned long error = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(error)) return std::generic_category().message(ERR_GET_REASON(error));
  const char* reason = ERR_reason_error_string(error);
  return error != 0 && reason != nullptr ? reason : "the connection ended";
}

// Returns why the key cannot go with the context's certificate, or nothing if it now does.
[[nodiscard]] inline std::string use_private_key(SSL_CTX* context, const std::string& path,
                                                 int format = SSL_FILETYPE_PEM) {
  // Left to itself, OpenSSL would wait for a passphrase on the terminal.
  bool is_encrypted = false;
  SSL_CTX_set_default_passwd_cb_userdata(context, &is_encrypted);
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void* was_asked) {
    *static_cast<bool*>(was_asked) = true;
    return -1;
  });
  const bool is_read = SSL_CTX_use_PrivateKey_file(context, path.c_str(), format) == 1;
  SSL_CTX_set_default_passwd_cb(context, nullptr);
  SSL_CTX_set_default_passwd_cb_userdata(context, nullptr);
  if (is_read && SSL_CTX_check_private_key(context) == 1) return {};

  const unsigned long error = ERR_peek_error();
  std::string reason = take_tls_error();
  if (ERR_SYSTEM_ERROR(error)) return reason;
  if (is_encrypted) return "it needs a passphrase";
  if (is_read || ERR_GET_LIB(error) == ERR_LIB_X509) return "it is not the certificate's key";
  return "it holds no private key";
}

}  // namespace cuckood::protocol
