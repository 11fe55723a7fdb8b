#include "client/library/text.hpp"

namespace cuckood::client {

std::string escape(std::string_view bytes) {
  constexpr std::string_view kHexDigits = "0123456789abcdef";
  std::string escaped;
  for (const char character : bytes) {
    const auto byte = static_cast<unsigned char>(character);
    if (character == '\\') {
      escaped += "\\\\";
    } else if (byte < ' ' || byte > '~') {
      escaped += {'\\', 'x', kHexDigits[byte / 16], kHexDigits[byte % 16]};
    } else {
      escaped += character;
    }
  }
  return escaped;
}

namespace {

// The byte that `text` starts with, if it starts with `mark` and two hexadecimal digits.
std::optional<char> byte_after(std::string_view mark, std::string_view text) {
  if (!text.starts_with(mark) || text.size() < mark.size() + 2) return std::nullopt;
  unsigned char byte = 0;
  const char* const digits = text.data() + mark.size();
  if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) return std::nullopt;
  return static_cast<char>(byte);
}

}  // namespace

std::string unescape(std::string_view text) {
  std::string bytes;
  while (!text.empty()) {
    const auto byte = byte_after("\\x", text);
    bytes += byte.value_or(text.front());
    text.remove_prefix(byte ? 4 : text.starts_with("\\\\") ? 2 : 1);
  }
  return bytes;
}

std::string_view field_of(std::string_view words, std::string_view start) {
  while (!words.empty()) {
    const std::string_view word = take_until(words, ' ');
    if (word.starts_with(start)) return word.substr(start.size());
  }
  return {};
}

std::string quote(std::string_view bytes) {
  constexpr std::size_t kMaxQuotedBytes = 100;
  return '"' + escape(bytes.substr(0, kMaxQuotedBytes)) +
         (bytes.size() > kMaxQuotedBytes ? "...\"" : "\"");
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

std::string lower_case(std::string_view text) {
  std::string lowered{text};
  for (char& letter : lowered) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lowered;
}

}  // namespace cuckood::client
