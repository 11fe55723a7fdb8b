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

// Dates go on past 2038, where memcached's end. Those of 32 bits from 2097 on are negative numbers,
// which libmemcached writes as unsigned.
[[nodiscard]] constexpr Exptime as_meant(Exptime exptime) {
  return exptime >> 28 == 15 ? static_cast<std::int32_t>(exptime) : exptime;
}

// Nothing unless it fits in 32 bits, signed or not.
[[nodiscard]] inline std::optional<Exptime> to_exptime(std::string_view word) {
  const auto exptime = to_number<Exptime>(word);
  if (!exptime || *exptime < INT32_MIN || *exptime > UINT32_MAX) return std::nullopt;
  return as_meant(*exptime);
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
