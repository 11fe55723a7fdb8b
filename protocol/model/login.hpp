#pragma once

#include <string_view>

#include "protocol/model/command.hpp"

// The two ways to log in: a text `set` whose value is "user password", and SASL's PLAIN.

namespace cuckood::protocol {

// Of a user and a password, with what separates them.
inline constexpr std::size_t kMaxLoginTokenBytes = 1024;
inline constexpr std::string_view kSaslMechanism = "PLAIN";

inline void split_token(std::string_view token, char separator, Command& command) {
  const std::size_t gap = token.find(separator);
  if (gap == std::string_view::npos) {
    command.error = Status::kBadLoginToken;
    return;
  }
  command.key = token.substr(0, gap);
  command.words = token.substr(gap + 1);
}

// An overlong token is left to the caller as a data block, to be skipped and never held.
[[nodiscard]] inline bool is_token_too_long(Command& command) {
  command.has_data = command.data_size > kMaxLoginTokenBytes;
  if (command.has_data) command.error = Status::kLoginTokenTooLong;
  return command.has_data;
}

}  // namespace cuckood::protocol
