#pragma once

#include <algorithm>
#include <string_view>

#include "protocol/model/command.hpp"

namespace cuckood::protocol {

// Past these, the connection is closed. As in memcached, a line longer than the first works only if
// it arrives at once. The keys of a get are read as they come, so those lines can be far longer.
inline constexpr std::size_t kMaxPartialLineBytes = 2048;
inline constexpr std::size_t kMaxLineBytes = 16 * 1024;
inline constexpr std::size_t kMaxKeyListBytes = 16 * 1024 * 1024;

// Splits text into lines, and a get into its keys. See Parser::parse().
class TextParser {
 public:
  // How far it is into the keys of a get. A handover sends this as it lies.
  struct [[gnu::packed]] Saved {
    std::uint8_t state = 0;
    std::uint8_t wants_cas = 0;
    std::uint8_t touches = 0;
    Exptime exptime = 0;
    std::uint32_t key_list_bytes = 0;
  };
  [[nodiscard]] Saved save() const {
    return {static_cast<std::uint8_t>(state_), wants_cas_, touches_, exptime_, key_list_bytes_};
  }
  void restore(Saved saved) {
    state_ = std::min(static_cast<State>(saved.state), State::kSkippingKeys);
    wants_cas_ = saved.wants_cas != 0;
    touches_ = saved.touches != 0;
    exptime_ = saved.exptime;
    key_list_bytes_ = saved.key_list_bytes;
  }

  [[nodiscard]] std::size_t parse(std::string_view input, Command& command, KeyBuffer& key);

 private:
  enum class State : std::uint8_t { kLineStart, kInKeys, kSkippingKeys };

  // `line` has no terminator, and may be only the start of the line. Returns the length of what
  // comes before the keys, or 0 if it is not a retrieval.
  std::size_t begin_keys(std::string_view line, bool is_whole, Command& command);
  std::size_t next_key(std::string_view input, Command& command);
  std::size_t continue_keys(std::string_view input, Command& command);

  State state_ = State::kLineStart;
  bool wants_cas_ = false;
  bool touches_ = false;
  Exptime exptime_ = 0;
  std::uint32_t key_list_bytes_ = 0;
};

// See Parser::parse_before_login().
[[nodiscard]] std::size_t parse_text_before_login(std::string_view input, Command& command);

}  // namespace cuckood::protocol
