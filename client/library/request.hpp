#pragma once

#include <charconv>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "client/library/queue.hpp"

namespace cuckood::client {

inline constexpr std::size_t kMaxNumberBytes = 20;

inline std::size_t bytes_at_most(std::string_view text) { return text.size(); }
inline std::size_t bytes_at_most(std::integral auto) { return kMaxNumberBytes; }

inline char* put(char* out, std::string_view text) {
  return std::copy(text.begin(), text.end(), out);
}
inline char* put(char* out, std::integral auto number) {
  return std::to_chars(out, out + kMaxNumberBytes, number).ptr;
}

// Appends strings and decimal numbers, with one check for room.
inline void write(Bytes& out, const auto&... parts) {
  char* end = out.prepare((bytes_at_most(parts) + ...));
  ((end = put(end, parts)), ...);
  out.commit(end);
}

// Throws Failure unless `key` can be sent as one word.
void check_key(std::string_view key);

// Any key, as the meta protocol takes it: in base64 if it is not one word.
struct MetaKey {
  // Throws Failure if it is too long for that.
  explicit MetaKey(std::string_view key);

  std::string word;
  std::string_view flag;  // " b", or empty.
};

// The protocol's way to say `ttl` from now: beyond 30 days it wants a Unix time.
// Throws Failure if that does not fit in its 32 bits.
std::int32_t to_exptime(std::chrono::seconds ttl);

}  // namespace cuckood::client
