#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/model/command.hpp"

// Requests and replies in all three dialects, written without the server's own code for them.

namespace cuckood::simulation {

using protocol::Dialect;

struct Request {
  enum class Kind : std::uint8_t {
    kSet,
    kAdd,
    kReplace,
    kAppend,
    kPrepend,
    kCas,
    kGet,
    kGetAndTouch,
    kTouch,
    kDelete,
    kIncrement,
    kFlush,
    kLogin,  // Its key is the user, and its value the password.
    kPeek,   // From here on they are only in text. This one asks for all but the value.
    kGetMany,
    kDeletePrefix,
    kDump,
    kSurvey,
    kSetLimit,
  };

  Kind kind;
  Dialect dialect;
  std::string key;
  std::vector<std::string> more_keys;  // Of kGetMany, which has no other.
  std::string value;
  std::uint32_t flags = 0;
  std::uint32_t seconds = 0;   // A lifetime, or the delay of a flush.
  std::uint64_t number = 0;    // A CAS, an increment or megabytes.
  std::uint64_t began_at = 0;  // By the model's count of changes.
};

// One line of a reply, or a binary header with its extras.
struct Reply {
  enum class Kind : std::uint8_t {
    kOk,
    kNotFound,
    kNotStored,
    kExists,
    kNoMemory,
    kItem,    // A line of a listing.
    kEnd,     // Of a listing.
    kRefused  // For a reason that the request allows.
  };

  Kind kind = Kind::kOk;
  std::string key;
  std::optional<std::uint64_t> flags, cas, size, number;
  bool has_value = false;  // It follows.
};

[[nodiscard]] std::string encode(const Request& request);
// Takes it from the front of the bytes, if all of it is there.
[[nodiscard]] std::optional<Reply> decode(const Request& request, std::string_view& bytes);

}  // namespace cuckood::simulation
