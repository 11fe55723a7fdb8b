#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/parser.hpp"
#include "server/os/start_error.hpp"

// The values that options take. Spaces around them and letter case do not matter: charts pass
// "-m 64" as one argument. A function that cannot give nothing throws StartError, naming
// the option.

namespace cuckood::server {

// What a listener speaks. Basic TLS never asks for a client's certificate and mutual TLS always
// does, whatever ssl_verify_mode says.
enum class Encryption : std::uint8_t { kNone, kTls, kBasicTls, kMutualTls };

struct ListenerKind {
  Encryption encryption = Encryption::kTls;  // Until it is known that there is no -Z.
  std::optional<protocol::Wire> wire;        // Unless it follows -B.

  friend bool operator==(const ListenerKind&, const ListenerKind&) = default;
};

struct ListenAddress {
  static constexpr std::string_view kLoopback = "";
  static constexpr std::string_view kEverywhere = "*";

  std::string host;
  std::uint16_t port = 0;  // At 0 the system picks one.
  ListenerKind kind;
};

// Another server's.
struct PeerAddress {
  std::string text;  // As it was given, or empty. Without `tcp`, it is a Unix socket.
  std::optional<ListenAddress> tcp;
};

[[nodiscard]] std::string trimmed(std::string_view text);
[[nodiscard]] std::string lowered(std::string_view text);
// In quotes, and escaped, for a message.
[[nodiscard]] std::string in_quotes(std::string_view text);
// The entries between any of the separators, trimmed, with no empty ones.
[[nodiscard]] std::vector<std::string> split_lists(const std::vector<std::string>& lists,
                                                   std::string_view separators);
[[nodiscard]] inline std::vector<std::string> split_words(const std::string& text) {
  return split_lists({text}, " \t\r\n");
}

// What a switch is set to: a yes or a no, or how often to count it.
[[nodiscard]] std::size_t times_switched(std::string_view name, const std::string& given);
[[nodiscard]] bool is_der(const std::optional<std::string>& ssl_keyformat);
// host, host:port, an IPv6 address, or [address]:port, after an optional notls:, btls: or mtls:,
// proto[NAME]: and tag[NAME]:.
[[nodiscard]] ListenAddress read_listen_address(std::string_view text, std::uint16_t default_port);
// host, host:port, [address]:port, or a path.
[[nodiscard]] PeerAddress read_peer_address(std::string_view option, std::string text);

}  // namespace cuckood::server
