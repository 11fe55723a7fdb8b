#pragma once

#include <charconv>
#include <concepts>
#include <cstring>
#include <string_view>

namespace cuckood::protocol {

// Writes text and decimal numbers into a buffer that the caller knows to be large enough.
class Cursor {
 public:
  explicit Cursor(char* at) : at_{at} {}
  [[nodiscard]] char* position() const { return at_; }

  Cursor& operator<<(char byte) {
    *at_++ = byte;
    return *this;
  }
  Cursor& operator<<(std::string_view text) {
    at_ += text.copy(at_, text.size());
    return *this;
  }
  template <std::integral Number>
  Cursor& operator<<(Number number) {
    constexpr std::size_t kMaxDigits = 20;
    at_ = std::to_chars(at_, at_ + kMaxDigits, number).ptr;
    return *this;
  }

  template <class Plain>
  Cursor& raw(const Plain& bytes) {
    at_ = static_cast<char*>(mempcpy(at_, &bytes, sizeof bytes));
    return *this;
  }

 private:
  char* at_;
};

}  // namespace cuckood::protocol
