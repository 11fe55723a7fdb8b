#pragma once

#include <string_view>

#include "protocol/binary/parser.hpp"
#include "protocol/model/command.hpp"
#include "protocol/model/login.hpp"
#include "protocol/text/parser.hpp"

namespace cuckood::protocol {

// Which protocols a connection may speak. Classic and meta commands are both text.
enum class Wire : std::uint8_t { kEither, kText, kBinary };

// Turns one connection's bytes into commands. It is a small value: copy it to be able to go back.
class Parser {
 public:
  explicit Parser(Wire allowed = Wire::kEither) : wire_{allowed} {}

  // Reads one command from the front of `input` into a fresh `command`, and returns its length, or
  // 0 if more bytes are needed; they are never needed past kMaxPartialLineBytes. A data block is
  // not included: the caller takes it, with its terminator, before the next call.
  [[nodiscard]] std::size_t parse(std::string_view input, Command& command, KeyBuffer& key) {
    if (input.empty()) return 0;
    return is_text(input) ? text_.parse(input, command, key) : parse_binary(input, command);
  }

  // The same, for a client that must log in first: whatever would touch the cache is refused. A
  // login includes its token, so kMaxLoginTokenBytes more may be needed.
  [[nodiscard]] std::size_t parse_before_login(std::string_view input, Command& command) {
    if (input.empty()) return 0;
    return is_text(input) ? parse_text_before_login(input, command)
                          : parse_binary_before_login(input, command);
  }

  // For carrying on in another server.
  struct [[gnu::packed]] Saved {
    Wire wire = Wire::kEither;
    TextParser::Saved text;
  };
  [[nodiscard]] Saved save() const { return {wire_, text_.save()}; }
  void restore(Saved saved) {
    if (saved.wire != Wire::kEither) wire_ = std::min(saved.wire, Wire::kBinary);
    text_.restore(saved.text);
  }

 private:
  // A connection's first byte settles it.
  [[nodiscard]] bool is_text(std::string_view input) {
    if (wire_ == Wire::kEither)
      wire_ = input[0] == kBinaryRequestMagic ? Wire::kBinary : Wire::kText;
    return wire_ == Wire::kText;
  }

  Wire wire_;
  TextParser text_;
};

}  // namespace cuckood::protocol
