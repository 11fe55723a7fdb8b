#pragma once

#include <string_view>

#include "protocol/model/command.hpp"

namespace cuckood::protocol {

inline constexpr char kBinaryRequestMagic = '\x80';

// See Parser::parse(). The value is the data block.
[[nodiscard]] std::size_t parse_binary(std::string_view input, Command& command);
// See Parser::parse_before_login().
[[nodiscard]] std::size_t parse_binary_before_login(std::string_view input, Command& command);

}  // namespace cuckood::protocol
