// Small helpers for text that comes from users and servers.
#pragma once

#include <string>
#include <string_view>

#include "protocol/text/percent.hpp"
#include "protocol/text/words.hpp"

namespace cuckood::client {

using protocol::percent_decode;
using protocol::to_number;

// Printable ASCII: a backslash is doubled, and any other byte outside that range becomes \xNN.
std::string escape(std::string_view bytes);

// The reverse. A backslash that starts no such sequence stands for itself.
std::string unescape(std::string_view text);

// The rest of the first word that starts so, as "7" for "size=" or for "s". Empty if there is none.
std::string_view field_of(std::string_view words, std::string_view start);

// The start of `bytes`, escaped and in quotes, for a message.
std::string quote(std::string_view bytes);

std::string_view trim(std::string_view text);
// Some editors start a UTF-8 file with one.
inline std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}
std::string lower_case(std::string_view text);

// Removes from `text`, and returns, what precedes the first `separator`; all of it if there is
// none.
inline std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view piece = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(piece.size() + 1, text.size()));
  return piece;
}

}  // namespace cuckood::client
