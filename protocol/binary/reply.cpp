#include "protocol/binary/reply.hpp"

#include "protocol/binary/header.hpp"
#include "protocol/model/cursor.hpp"
#include "protocol/model/login.hpp"

namespace cuckood::protocol {
namespace {

constexpr std::uint8_t kResponseMagic = 0x81;

struct Failure {
  std::uint16_t code;
  std::string_view text;
};
constexpr Failure kNotFound{0x01, "Not found"};
constexpr Failure kExists{0x02, "Data exists for key."};

Failure failure_of(const Command& command, Status status) {
  // clang-format off
  switch (status) {
    case Status::kNotFound: case Status::kUnknownStats: case Status::kDetailDisabled:
    case Status::kBadDetailLine: case Status::kPrefixesDisabled: return kNotFound;
    case Status::kExists: return kExists;
    case Status::kNotStored:
      if (command.mode == Mode::kAdd) return kExists;
      if (command.mode == Mode::kReplace) return kNotFound;
      return {0x05, "Not stored."};
    case Status::kTooLarge: return {0x03, "Too large."};
    case Status::kNotNumeric: return {0x06, "Non-numeric server-side value for incr or decr"};
    case Status::kFlushDisabled: case Status::kUnauthenticated: case Status::kLoginFailed:
    case Status::kBadLoginToken: case Status::kLoginTokenTooLong: return {0x20, "Auth failure."};
    // Not 0x20, on which clients log in again or give the server up.
    case Status::kDenied: case Status::kDelayedFlushDenied: return {0x24, "Access denied"};
    case Status::kTooManyLogins: return {0x20, "The other connections are kept for other tenants"};
    case Status::kNotDuringMove: return {0x86, "Not possible during the move from memcached"};
    case Status::kUnknownCommand: return {0x81, "Unknown command"};
    case Status::kOutOfMemory: return {0x82, "Out of memory"};
    case Status::kNoAnswerFromMemcached: return {0x86, "memcached does not answer"};
    default: return {0x04, "Invalid arguments"};
  }
  // clang-format on
}

bool returns_key(const Command& command) {
  return command.opcode == kOpGetKey || command.opcode == kOpGetKeyQuiet ||
         command.opcode == kOpGetAndTouchKey || command.opcode == kOpGetAndTouchKeyQuiet;
}

struct Sizes {
  std::size_t extras = 0;
  std::size_t key = 0;
  std::size_t value = 0;
};

Cursor write_header(char* out, const Command& command, std::uint16_t status, Sizes sizes,
                    std::uint64_t cas) {
  return Cursor{out}.raw(
      BinaryHeader{.magic = kResponseMagic,
                   .opcode = command.opcode,
                   .key_size = static_cast<std::uint16_t>(sizes.key),
                   .extras_size = static_cast<std::uint8_t>(sizes.extras),
                   .data_type = 0,
                   .status = status,
                   .body_size = static_cast<std::uint32_t>(sizes.extras + sizes.key + sizes.value),
                   .opaque = command.opaque,
                   .cas = cas});
}

char* write_failure(char* out, const Command& command, Status status) {
  const Failure failure = failure_of(command, status);
  const bool is_miss = command.verb == Verb::kGet && status == Status::kNotFound;
  if (is_miss && command.quiet) return out;
  if (is_miss && returns_key(command)) {
    return (write_header(out, command, failure.code, {.key = command.key.size()}, 0) << command.key)
        .position();
  }
  return (write_header(out, command, failure.code, {.value = failure.text.size()}, 0)
          << failure.text)
      .position();
}

}  // namespace

char* write_binary_pair(char* out, const Command& command, std::string_view key,
                        std::string_view value) {
  return (write_header(out, command, 0, {0, key.size(), value.size()}, 0) << key << value)
      .position();
}

char* write_binary_head(char* out, const Command& command, const Result& result) {
  if (result.status != Status::kOk) return write_failure(out, command, result.status);
  if (command.verb == Verb::kGet) {
    const boost::endian::big_uint32_t flags = result.flags;
    const std::string_view key = returns_key(command) ? command.key : "";
    const Sizes sizes{sizeof flags, key.size(), result.has_value ? result.size : 0};
    return (write_header(out, command, 0, sizes, result.cas).raw(flags) << key).position();
  }
  if (command.quiet) return out;
  if (command.verb == Verb::kVersion) return write_binary_pair(out, command, "", kProtocolVersion);
  if (command.verb == Verb::kLogin) return write_binary_pair(out, command, "", "Authenticated");
  if (command.verb == Verb::kListMechanisms)
    return write_binary_pair(out, command, "", kSaslMechanism);
  if (command.verb == Verb::kArithmetic) {
    const boost::endian::big_uint64_t number = result.number;
    return write_header(out, command, 0, {.value = sizeof number}, result.cas)
        .raw(number)
        .position();
  }
  return write_header(out, command, 0, {}, result.cas).position();
}

}  // namespace cuckood::protocol
