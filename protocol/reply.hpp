#pragma once

#include "protocol/binary/reply.hpp"
#include "protocol/text/reply.hpp"

// A reply is a head, then the value if the Result has one, then a foot. The caller supplies the
// value, so that it need not be copied twice. Each function returns the end of what it wrote, which
// is nothing for a reply that the command asked not to get.

namespace cuckood::protocol {

// Head and foot together.
inline constexpr std::size_t kMaxReplyFrameBytes = 1024;

inline constexpr std::string_view kTooManyConnections = "ERROR Too many open connections\r\n";
inline constexpr std::string_view kTlsRequired = "CLIENT_ERROR this port needs TLS\r\n";

// A successor's first bytes, on a port of any kind. No other server has a use for them.
inline constexpr std::string_view kSuccessorsGreeting = "cuckood_take_over_please\r\n";
inline constexpr std::string_view kOnlyRelays =
    "SERVER_ERROR it has been replaced already, and only relays\r\n";

inline char* write_head(char* out, const Command& command, const Result& result) {
  if (command.dialect == Dialect::kClassic) return write_classic_head(out, command, result);
  if (command.dialect == Dialect::kMeta) return write_meta_head(out, command, result);
  return write_binary_head(out, command, result);
}

inline char* write_foot(char* out, const Command& command, const Result& result) {
  if (result.has_value && command.dialect != Dialect::kBinary) {
    out += std::string_view{"\r\n"}.copy(out, 2);
  }
  if (command.ends_keys) out += std::string_view{"END\r\n"}.copy(out, 5);
  return out;
}

}  // namespace cuckood::protocol
