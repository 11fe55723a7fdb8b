#include "protocol/binary/parser.hpp"

#include <boost/endian/conversion.hpp>
#include <cstring>

#include "protocol/binary/header.hpp"
#include "protocol/model/login.hpp"

namespace cuckood::protocol {
namespace {

constexpr std::uint32_t kMaxBodyBytes = 1U << 30;
constexpr std::uint32_t kDoNotCreate = UINT32_MAX;

// What an opcode means, and the extras that it must come with.
struct Shape {
  std::optional<Verb> verb;  // None if the opcode is unknown.
  Mode mode = Mode::kSet;
  std::uint8_t extras_size = 0;
  bool quiet = false;
};

constexpr std::array<Shape, 256> kShapes = [] {
  std::array<Shape, 256> shapes{};
  const auto define = [&](Opcode loud, Opcode quiet, Shape shape) {
    shapes[quiet] = shape;
    shapes[quiet].quiet = true;
    shapes[loud] = shape;
  };
  define(kOpGet, kOpGetQuiet, {Verb::kGet});
  define(kOpGetKey, kOpGetKeyQuiet, {Verb::kGet});
  define(kOpGetAndTouch, kOpGetAndTouchQuiet, {.verb = Verb::kGet, .extras_size = 4});
  define(kOpGetAndTouchKey, kOpGetAndTouchKeyQuiet, {.verb = Verb::kGet, .extras_size = 4});
  define(kOpSet, kOpSetQuiet, {Verb::kStore, Mode::kSet, 8});
  define(kOpAdd, kOpAddQuiet, {Verb::kStore, Mode::kAdd, 8});
  define(kOpReplace, kOpReplaceQuiet, {Verb::kStore, Mode::kReplace, 8});
  define(kOpAppend, kOpAppendQuiet, {Verb::kStore, Mode::kAppend});
  define(kOpPrepend, kOpPrependQuiet, {Verb::kStore, Mode::kPrepend});
  define(kOpDelete, kOpDeleteQuiet, {Verb::kDelete});
  define(kOpIncrement, kOpIncrementQuiet, {Verb::kArithmetic, Mode::kIncrement, 20});
  define(kOpDecrement, kOpDecrementQuiet, {Verb::kArithmetic, Mode::kDecrement, 20});
  define(kOpFlush, kOpFlushQuiet, {.verb = Verb::kFlush, .extras_size = 4});
  define(kOpQuit, kOpQuitQuiet, {Verb::kQuit});
  shapes[kOpTouch] = {.verb = Verb::kGet, .extras_size = 4};
  shapes[kOpNoop] = {Verb::kNoop};
  shapes[kOpVersion] = {Verb::kVersion};
  shapes[kOpStat] = {Verb::kStats};
  shapes[kOpSaslListMechanisms] = {Verb::kListMechanisms};
  shapes[kOpSaslAuth] = shapes[kOpSaslStep] = {Verb::kLogin};
  return shapes;
}();

bool fits(const Shape& shape, const BinaryHeader& header, const Command& command) {
  const bool extras_fit = header.extras_size == shape.extras_size ||
                          (shape.verb == Verb::kFlush && header.extras_size == 0);
  if (shape.verb == Verb::kLogin) return extras_fit;
  const bool key_fits = shape.verb == Verb::kStats || (header.key_size != 0) == command.has_key();
  return extras_fit && key_fits && (command.data_size == 0 || shape.verb == Verb::kStore);
}

void read_extras(const unsigned char* extras, Command& command) {
  using boost::endian::load_big_u32;
  using boost::endian::load_big_u64;
  if (command.verb == Verb::kGet) command.touch(load_big_u32(extras));
  if (command.verb == Verb::kFlush) command.ttl = load_big_u32(extras);
  if (command.verb == Verb::kStore) {
    command.flags = load_big_u32(extras);
    command.ttl = load_big_u32(extras + 4);
  }
  if (command.verb == Verb::kArithmetic) {
    command.amount = load_big_u64(extras);
    command.initial = load_big_u64(extras + 8);
    const std::uint32_t exptime = load_big_u32(extras + 16);
    if (exptime != kDoNotCreate) command.create_on_miss(exptime);
  }
}

std::size_t refuse_and_close(Status why, Command& command) {
  command.refuse(why);
  command.closes = true;
  return sizeof(BinaryHeader);
}

// Completes a kLogin, whose key is the mechanism, from the bytes after that key. Returns how many
// of them it took, or nothing if more are needed.
std::optional<std::size_t> parse_sasl_token(std::string_view input, Command& command) {
  if (is_token_too_long(command)) return 0;
  const std::string_view token = input.substr(0, command.data_size);
  if (token.size() < command.data_size) return std::nullopt;
  // PLAIN has only one step.
  if (command.key != kSaslMechanism || command.opcode != kOpSaslAuth) {
    command.error = Status::kBadLoginToken;
  } else {
    // The token starts with whom to act as, which is ignored: a user acts as nobody else.
    split_token(token.substr(token.find('\0') + 1), '\0', command);
  }
  return token.size();
}

}  // namespace

std::size_t parse_binary(std::string_view input, Command& command) {
  command.dialect = Dialect::kBinary;
  if (input.front() != kBinaryRequestMagic) return hang_up(input, command);
  if (input.size() < sizeof(BinaryHeader)) return 0;
  BinaryHeader header;
  std::memcpy(&header, input.data(), sizeof header);
  command.opcode = header.opcode;
  command.opaque = header.opaque;

  const std::uint32_t before_value = header.extras_size + header.key_size;
  if (before_value > header.body_size) return refuse_and_close(Status::kUnknownCommand, command);
  if (header.body_size > kMaxBodyBytes || header.key_size > kMaxKeyBytes) {
    return refuse_and_close(Status::kBadFormat, command);
  }
  const std::size_t size = sizeof header + before_value;
  if (input.size() < size) return 0;

  const Shape& shape = kShapes[header.opcode];
  command.data_size = header.body_size - before_value;
  if (!shape.verb) {
    command.refuse(Status::kUnknownCommand);
    command.has_data = true;
    return size;
  }
  command.verb = *shape.verb;
  if (!fits(shape, header, command)) return refuse_and_close(Status::kBadFormat, command);

  command.mode = shape.mode;
  command.quiet = shape.quiet;
  command.has_data = shape.verb == Verb::kStore;
  command.wants_value = shape.verb == Verb::kGet && header.opcode != kOpTouch;
  command.key = input.substr(sizeof header + header.extras_size, header.key_size);
  if (shape.verb == Verb::kStats) {
    const std::string_view group = command.key.substr(0, command.key.find(' '));
    command.ask_for_stats(group,
                          command.key.substr(std::min(group.size() + 1, command.key.size())));
  }
  if (shape.verb == Verb::kLogin) {
    const auto token_size = parse_sasl_token(input.substr(size), command);
    return token_size ? size + *token_size : 0;
  }
  if (header.extras_size != 0) {
    read_extras(reinterpret_cast<const unsigned char*>(input.data()) + sizeof header, command);
  }
  if (header.cas != 0 && shape.verb != Verb::kGet) {
    command.cas = header.cas;
    if (command.mode == Mode::kAdd) command.mode = Mode::kSet;  // A CAS overrides the opcode.
  }
  return size;
}

std::size_t parse_binary_before_login(std::string_view input, Command& command) {
  const std::size_t size = parse_binary(input, command);
  // Some clients ask for the version first, and memcached tells them.
  const bool is_allowed = command.verb == Verb::kLogin || command.verb == Verb::kListMechanisms ||
                          command.verb == Verb::kVersion;
  if (size != 0 && !is_allowed && !command.closes) {
    command.refuse(Status::kUnauthenticated);
    command.closes = true;
  }
  return size;
}

}  // namespace cuckood::protocol
