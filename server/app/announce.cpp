#include "server/app/announce.hpp"

#include <fmt/ranges.h>

#include "server/security/tls_context.hpp"

namespace cuckood::server {
namespace {

void warn_of_tls_mistakes(const Service& service) {
  const Options& options = service.options;
  if (!options.tls) return;
  const TlsOptions& tls = *options.tls;
  const auto checks_clients = [&](const ListenAddress& address) {
    return tls.verify_mode_for(address.kind.encryption) != 0;
  };
  if (!options.unix_socket.empty()) {
    log(Level::kWarning, "-Z does nothing here: as in memcached, a Unix socket has no TLS");
  } else if (!tls.ca_file.empty() && std::ranges::none_of(options.listen, checks_clients)) {
    log(Level::kWarning, "ssl_ca_cert checks nobody without ssl_verify_mode or an mtls: listener");
  }
  if (service.credentials.tls()->expiry_unix_seconds() < service.clock.read().unix_seconds) {
    log(Level::kWarning, "the certificate in ssl_chain_cert has expired");
  }
}

std::string addresses_of(const std::vector<ListeningSocket>& listeners, const Options& options) {
  std::vector<std::string> addresses;
  addresses.reserve(listeners.size());
  for (const auto& [socket, kind] : listeners) {
    std::string& address = addresses.emplace_back(local_address(socket.get()));
    if (kind.encryption == Encryption::kNone) continue;
    address += options.tls->verify_mode_for(kind.encryption) >= 2 ? " (mutual TLS)" : " (TLS)";
  }
  return fmt::to_string(fmt::join(addresses, " and "));
}

}  // namespace

void announce(const Service& service, const Premises& premises) {
  const Options& options = service.options;
  log(Level::kInfo,
      "cuckood {} listening on {} with {} MB of memory, items up to {} KB, {} connections, "
      "{} threads, {} shards, max-kicks {}, {}",
      kVersion, addresses_of(premises.listeners, options), service.store.limit_bytes() / kMebibyte,
      options.max_item_bytes / 1024, options.max_connections, options.threads, options.shards,
      options.max_kicks, options.needs_login() ? "login required" : "no login");
  for (const std::string& warning : options.warnings()) write_log(Level::kWarning, warning);
  if (!options.ignored.empty())
    log(Level::kInfo, "ignoring {}, which would have no effect here",
        fmt::join(options.ignored, ", "));
  if (!premises.metrics_listeners.empty())
    log(Level::kInfo, "serving /metrics and /healthz on {}",
        addresses_of(premises.metrics_listeners, options));
  if (premises.disk)
    log(Level::kInfo, "keeping evicted items in {} MB on disk",
        (premises.disk->size() + kMebibyte / 2) / kMebibyte);
  warn_of_tls_mistakes(service);
}

}  // namespace cuckood::server
