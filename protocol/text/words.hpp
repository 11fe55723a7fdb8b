#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace cuckood::protocol {

// A decimal number that is the whole of `text` and fits in T.
template <class T>
[[nodiscard]] std::optional<T> to_number(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return value;
}

[[nodiscard]] inline std::string_view without_carriage_return(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

// The words of a line, which only spaces separate.
class Words {
 public:
  explicit Words(std::string_view line) : rest_{line} { skip_spaces(); }

  [[nodiscard]] bool empty() const { return rest_.empty(); }
  [[nodiscard]] std::string_view rest() const { return rest_; }

  // Empty once there are no more.
  std::string_view next() {
    const std::string_view word = rest_.substr(0, rest_.find(' '));
    rest_.remove_prefix(word.size());
    skip_spaces();
    return word;
  }

  // For words of a few bytes, where a loop beats the call that next() makes.
  std::string_view next_short() {
    std::size_t size = 0;
    while (size < rest_.size() && rest_[size] != ' ') ++size;
    const std::string_view word = rest_.substr(0, size);
    rest_.remove_prefix(size);
    skip_spaces();
    return word;
  }

  [[nodiscard]] std::string_view last() const {
    const std::string_view trimmed = rest_.substr(0, rest_.find_last_not_of(' ') + 1);
    return trimmed.substr(trimmed.rfind(' ') + 1);
  }
  [[nodiscard]] bool ends_in_noreply() const {
    return !empty() && (rest_.back() == 'y' || rest_.back() == ' ') && last() == "noreply";
  }

  [[nodiscard]] std::size_t count() const {
    std::size_t words = 0;
    for (Words copy = *this; !copy.empty(); copy.next()) ++words;
    return words;
  }

 private:
  void skip_spaces() {
    while (!rest_.empty() && rest_.front() == ' ') rest_.remove_prefix(1);
  }

  std::string_view rest_;
};

}  // namespace cuckood::protocol
