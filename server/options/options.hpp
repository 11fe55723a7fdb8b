#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "protocol/parser.hpp"
#include "store/config.hpp"

namespace cuckood::server {

inline constexpr std::size_t kMebibyte = 1 << 20;
// An index page, a ghost page, and enough for items that each queue can have an open page.
inline constexpr std::size_t kMinBytesPerShard = 256 * 1024;

// A reason not to start, in one line for the person who started it.
class StartError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// What a listener speaks. Basic TLS never asks for a client's certificate and mutual TLS always
// does, whatever ssl_verify_mode says.
enum class Encryption : std::uint8_t { kNone, kTls, kBasicTls, kMutualTls };

struct ListenAddress {
  static constexpr std::string_view kLoopback = "";
  static constexpr std::string_view kEverywhere = "*";

  std::string host;
  std::uint16_t port = 0;
  Encryption encryption = Encryption::kTls;  // Until it is known that there is no -Z.

  friend bool operator==(const ListenAddress&, const ListenAddress&) = default;
};

struct TlsSettings {
  std::string chain_file;
  std::string key_file;  // Empty if the key is in the chain's file.
  bool key_is_der = false;
  std::string ca_file;
  std::size_t verify_mode = 0;  // A client's certificate is ignored (0), optional (1) or needed.
  bool needs_1_3 = false;
  std::string ciphers;
  bool resumes_sessions = false;
  std::chrono::seconds handshake_timeout{10};

  // The verify mode of a listener.
  [[nodiscard]] std::size_t verify_mode_for(Encryption encryption) const {
    if (encryption == Encryption::kTls) return verify_mode;
    return encryption == Encryption::kMutualTls ? 2 : 0;
  }
};

struct Options {
  std::uint16_t port = 11211;
  std::vector<ListenAddress> listen;  // Empty if there is a Unix socket.
  std::string unix_socket;
  unsigned unix_mask = 0700;
  int backlog = 1024;
  protocol::Wire wire = protocol::Wire::kEither;
  std::vector<ListenAddress> metrics_listen;  // Empty if there is no metrics port.

  store::Config store;  // All but the seed.
  std::optional<std::uint64_t> cgroup_memory_bytes;
  std::size_t max_item_bytes = kMebibyte;
  std::string snapshot_file;
  std::size_t threads = 1;
  std::size_t max_connections = 1024;
  std::chrono::seconds idle_timeout{0};

  std::string users_file;
  std::optional<TlsSettings> tls;

  bool uses_cas = true;
  bool allows_flush = true;
  bool allows_dumps = true;
  bool allows_shutdown = false;

  std::string user;
  std::string pid_file;
  bool daemonizes = false;
  unsigned verbosity = 0;

  std::vector<std::string> ignored;  // Options that tune what only memcached has.

  [[nodiscard]] bool needs_login() const { return !users_file.empty(); }
};

// Reads the command line and the CUCKOOD_* variables. Returns nothing if it has printed the help or
// the version instead. Throws StartError, having first set the log's format for it.
[[nodiscard]] std::optional<Options> parse_options(std::vector<std::string> arguments);

}  // namespace cuckood::server
