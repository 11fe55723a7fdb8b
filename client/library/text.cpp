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
