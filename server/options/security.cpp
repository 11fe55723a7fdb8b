#include "server/options/security.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "server/options/values.hpp"

namespace cuckood::server {
namespace {

constexpr Range kHandshakeSeconds{1, 3600};

// memcached numbers the versions from TLS 1.0, and prints their names.
bool is_version_1_3(std::string_view value) {
  const std::string name = lowered(value);
  if (name == "2" || name == "1.2" || name == "tlsv1.2") return false;
  if (name == "3" || name == "1.3" || name == "tlsv1.3") return true;
  throw StartError{fmt::format(
      "-o ssl_min_version takes 2 (TLS 1.2) or 3 (TLS 1.3), not {}; older versions are unsafe",
      in_quotes(value))};
}

bool is_der(std::string_view value) {
  const std::string name = lowered(value);
  if (name == "1" || name == "pem") return false;
  if (name == "2" || name == "der") return true;
  throw StartError{
      fmt::format("-o ssl_keyformat takes 1 (PEM) or 2 (DER), not {}", in_quotes(value))};
}

}  // namespace

void read_security_switches(const CommandLine& line, Options& options) {
  if (line.has("-Z")) options.tls.emplace();
  if (!line.has("-Y") && !line.has("-S")) return;
  const char* sasl_file = std::getenv("MEMCACHED_SASL_PWDB");
  options.users_file = line.last("-Y").value_or(trimmed(sasl_file != nullptr ? sasl_file : ""));
  if (options.needs_login()) return;
  throw StartError{
      "a login needs a file of user:password lines, named by -Y or, with -S, by the variable "
      "MEMCACHED_SASL_PWDB; cuckood does not read sasldb"};
}

void apply_tls_setting(std::string_view name, std::string_view value, Options& options) {
  if (!options.tls) throw StartError{fmt::format("-o {} needs -Z", in_quotes(name))};
  TlsSettings& tls = *options.tls;
  if (name == "ssl_chain_cert") {
    tls.chain_file = trimmed(value);
  } else if (name == "ssl_key") {
    tls.key_file = trimmed(value);
  } else if (name == "ssl_keyformat") {
    tls.key_is_der = is_der(value);
  } else if (name == "ssl_ca_cert") {
    tls.ca_file = trimmed(value);
  } else if (name == "ssl_verify_mode") {
    tls.verify_mode = read_number("-o ssl_verify_mode", value, {0, 3});
  } else if (name == "ssl_min_version") {
    tls.needs_1_3 = is_version_1_3(value);
  } else if (name == "ssl_ciphers") {
    tls.ciphers = trimmed(value);
  } else if (name == "ssl_session_cache") {
    if (!value.empty()) throw StartError{"-o ssl_session_cache takes no value"};
    tls.resumes_sessions = true;
  } else if (name == "ssl_handshake_timeout") {
    tls.handshake_timeout =
        std::chrono::seconds{read_number("-o ssl_handshake_timeout", value, kHandshakeSeconds)};
  } else if (name == "ssl_wbuf_size" || name == "ssl_kernel_tls") {
    options.ignored.push_back(fmt::format("-o {}", name));
  } else {
    throw StartError{fmt::format("-o {}: no such setting", in_quotes(name))};
  }
}

void settle_tls(Options& options) {
  const auto has_listener = [&](Encryption encryption) {
    return std::ranges::count(options.listen, encryption, &ListenAddress::encryption) != 0;
  };
  const bool has_mutual = has_listener(Encryption::kMutualTls);
  if (!options.tls) {
    if (has_mutual || has_listener(Encryption::kBasicTls)) {
      throw StartError{"btls: and mtls: in -l need -Z"};
    }
    for (ListenAddress& address : options.listen) address.encryption = Encryption::kNone;
    return;
  }
  if (options.tls->chain_file.empty()) throw StartError{"-Z needs -o ssl_chain_cert=FILE"};
  if ((has_mutual || options.tls->verify_mode != 0) && options.tls->ca_file.empty()) {
    throw StartError{"checking clients' certificates needs -o ssl_ca_cert=FILE"};
  }
}

}  // namespace cuckood::server
