#pragma once

#include <string_view>

#include "protocol/command.hpp"

namespace cuckood::protocol {

inline constexpr char kBinaryRequestMagic = '\x80';

// See Parser::parse(). The value is the data block.
[[nodiscard]] std::size_t parse_binary(std::string_view input, Command& command);

}  // namespace cuckood::protocol
