#pragma once

#include <climits>

#include "protocol/model/command.hpp"
#include "protocol/text/words.hpp"

// The grammar of each text command but the retrievals. Each function returns false if the name is
// not one of its own, and otherwise fills in the command or refuses it.

namespace cuckood::protocol {

bool parse_classic(std::string_view name, Words words, Command& command);
bool parse_meta(std::string_view name, Words words, Command& command, KeyBuffer& key);
bool parse_admin(std::string_view name, Words words, Command& command);

// Takes all of the input, for a connection that is to be closed with no reply.
inline std::size_t hang_up(std::string_view input, Command& command) {
  command.verb = Verb::kIgnore;
  command.closes = true;
  return input.size();
}

// Reads the length of a data block. Without one, the data can only be taken for commands.
[[nodiscard]] inline bool expect_data(std::string_view length, Command& command) {
  const auto size = to_number<std::uint32_t>(length);
  if (!size || *size > INT_MAX - 2) {
    command.refuse(Status::kBadFormat);
    return false;
  }
  command.has_data = true;
  command.data_size = *size;
  return true;
}

}  // namespace cuckood::protocol
