#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "client/library/failure.hpp"

namespace cuckood::client {

inline constexpr std::size_t kMaxReplyLineBytes = 8192;

// One line from a server, with its data block if it has one. The views point into the input.
struct Reply {
  enum class Kind {
    kIncomplete,  // More input is needed.
    kValue,       // VALUE, VA
    kEnd,         // END, EN
    kDone,        // STORED, DELETED, TOUCHED, OK, HD
    kNotFound,
    kNotStored,
    kChanged,
    kError,
    kOther,  // Any other line: a number, a statistic, or nonsense.
  };

  Kind kind = Kind::kIncomplete;
  std::size_t wire_bytes = 0;
  std::string_view line;  // Without its terminator.
  std::string_view key;   // This and the rest are set by VALUE; `data` by VA too.
  std::string_view data;
  std::uint32_t flags = 0;
  std::uint64_t cas = 0;
};

// Reads the first reply in `input`. Throws Failure if that cannot be told from the next.
using ReplyParser = Reply (*)(std::string_view input);

// The ReplyParser of the text and meta protocols.
Reply parse_text_reply(std::string_view input);

Failure unexpected_reply(std::string_view bytes);

}  // namespace cuckood::client
