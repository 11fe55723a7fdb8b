#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace cuckood::fuzz {

// Each fuzzer defines this. The input ends where its allocation does, so reading on is caught.
void test_one(std::string_view input);

inline void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

// Takes a big-endian number from the front of the input, or as much of it as there is.
inline std::size_t take_number(std::string_view& input, std::size_t bytes) {
  std::size_t number = 0;
  for (; bytes != 0 && !input.empty(); --bytes, input.remove_prefix(1)) {
    number = number << 8 | static_cast<unsigned char>(input.front());
  }
  return number;
}

// Whether a message can be shown without the terminal taking part of it for a command.
inline bool is_printable(std::string_view message) {
  for (const unsigned char byte : message) {
    if (byte < ' ' || byte == 0x7f) return false;
  }
  return true;
}

}  // namespace cuckood::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  cuckood::fuzz::test_one({reinterpret_cast<const char*>(data), size});
  return 0;
}
