#pragma once

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

namespace cuckood::protocol {

// Of the keys in a server's listings, with %XX for some bytes.
[[nodiscard]] inline std::string percent_decode(std::string_view text) {
  std::string bytes;
  while (!text.empty()) {
    std::uint8_t byte = 0;
    const bool is_encoded =
        text.front() == '%' && text.size() >= 3 &&
        std::from_chars(&text[1], text.data() + 3, byte, 16).ptr == text.data() + 3;
    bytes += is_encoded ? static_cast<char>(byte) : text.front();
    text.remove_prefix(is_encoded ? 3 : 1);
  }
  return bytes;
}

}  // namespace cuckood::protocol
