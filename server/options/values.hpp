#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/options/options.hpp"

// The values that options take. Spaces around them and letter case do not matter: charts pass
// "-m 64" as one argument. Each function throws StartError, naming the option.

namespace cuckood::server {

struct Range {
  std::uint64_t least;
  std::uint64_t most;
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
// host, host:port, an IPv6 address, or [address]:port, after an optional notls:, btls: or mtls:.
[[nodiscard]] ListenAddress read_listen_address(std::string_view text, std::uint16_t default_port);

}  // namespace cuckood::server
