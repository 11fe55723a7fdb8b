#include "protocol/model/login.hpp"

#include "protocol/text/commands.hpp"
#include "protocol/text/parser.hpp"

namespace cuckood::protocol {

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

}  // namespace cuckood::protocol
