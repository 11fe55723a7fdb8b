#include "protocol/login.hpp"

#include "protocol/binary/header.hpp"
#include "protocol/binary/parser.hpp"
#include "protocol/text/commands.hpp"
#include "protocol/text/parser.hpp"

namespace cuckood::protocol {
namespace {

void split_token(std::string_view token, char separator, Command& command) {
  const std::size_t gap = token.find(separator);
  if (gap == std::string_view::npos) {
    command.error = Status::kBadLoginToken;
    return;
  }
  command.key = token.substr(0, gap);
  command.words = token.substr(gap + 1);
}

// An overlong token is left to the caller as a data block, to be skipped and never held.
bool is_token_too_long(Command& command) {
  command.has_data = command.data_size > kMaxLoginTokenBytes;
  if (command.has_data) command.error = Status::kLoginTokenTooLong;
  return command.has_data;
}

}  // namespace

std::size_t parse_text_before_login(std::string_view input, Command& command) {
  const std::size_t newline = input.substr(0, kMaxPartialLineBytes).find('\n');
  if (newline == std::string_view::npos)
    return input.size() < kMaxPartialLineBytes ? 0 : hang_up(input, command);
  const std::size_t line_size = newline + 1;
  Words words{without_carriage_return(input.substr(0, newline))};
  const std::string_view name = words.next();
  if (name == "quit") {
    command.verb = Verb::kQuit;
    return line_size;
  }
  // The key, the flags and the expiry may be anything.
  for (int skipped = 0; skipped < 3; ++skipped) words.next();
  if (name != "set" || !expect_data(words.next(), command)) {
    command.refuse(Status::kUnauthenticated);
    return line_size;
  }

  command.verb = Verb::kLogin;
  if (is_token_too_long(command)) return line_size;
  const std::size_t block_size = command.data_size + command.terminator_size();
  const std::string_view block = input.substr(line_size, block_size);
  if (block.size() < block_size) return 0;
  if (command.is_terminator(block.substr(command.data_size))) {
    split_token(block.substr(0, command.data_size), ' ', command);
  } else {
    command.error = Status::kBadLoginTerminator;
  }
  return line_size + block_size;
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

std::optional<std::size_t> parse_sasl_token(std::string_view input, Command& command) {
  if (is_token_too_long(command)) return 0;
  const std::string_view token = input.substr(0, command.data_size);
  if (token.size() < command.data_size) return std::nullopt;
  // PLAIN has only one step.
  if (command.key != kSaslMechanism || command.opcode != kOpSaslAuth) {
    command.error = Status::kBadLoginToken;
  } else {
    // The token starts with whom to act as, which cannot matter while all users are equal.
    split_token(token.substr(token.find('\0') + 1), '\0', command);
  }
  return token.size();
}

}  // namespace cuckood::protocol
