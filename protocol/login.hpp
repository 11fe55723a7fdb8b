#pragma once

#include <string_view>

#include "protocol/command.hpp"

// The two ways to log in: a text `set` whose value is "user password", and SASL's PLAIN.

namespace cuckood::protocol {

// Of a user and a password, with what separates them.
inline constexpr std::size_t kMaxLoginTokenBytes = 1024;
inline constexpr std::string_view kSaslMechanism = "PLAIN";

// See Parser::parse_before_login().
[[nodiscard]] std::size_t parse_text_before_login(std::string_view input, Command& command);
[[nodiscard]] std::size_t parse_binary_before_login(std::string_view input, Command& command);

// Completes a binary kLogin, whose key is the mechanism, from the bytes after that key. Returns how
// many of them it took, or nothing if more are needed.
[[nodiscard]] std::optional<std::size_t> parse_sasl_token(std::string_view input, Command& command);

}  // namespace cuckood::protocol
