#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/os/start_error.hpp"

// The values that options take. Spaces around them and letter case do not matter: charts pass
// "-m 64" as one argument. Each function throws StartError, naming the option.

namespace cuckood::server {

struct Range {
  std::uint64_t least;
  std::uint64_t most;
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
};

[[nodiscard]] std::string trimmed(std::string_view text);
[[nodiscard]] std::string lowered(std::string_view text);
// In quotes, and escaped, for a message.
[[nodiscard]] std::string in_quotes(std::string_view text);
// The entries between commas, trimmed, with no empty ones.
[[nodiscard]] std::vector<std::string> split_lists(const std::vector<std::string>& lists);

[[nodiscard]] std::uint64_t read_number(std::string_view option, std::string_view text, Range range,
                                        int base = 10);
// A number with k, m, g or t after it, or else a number of `unit` bytes.
[[nodiscard]] std::uint64_t read_size(std::string_view option, std::string_view text,
                                      std::uint64_t unit, Range range);
[[nodiscard]] bool is_version_1_3(const std::optional<std::string>& ssl_min_version);
[[nodiscard]] bool is_der(const std::optional<std::string>& ssl_keyformat);
// host, host:port, an IPv6 address, or [address]:port, after an optional notls:, btls: or mtls:.
[[nodiscard]] ListenAddress read_listen_address(std::string_view text, std::uint16_t default_port);

}  // namespace cuckood::server
