// Words of the meta protocol that several commands need.
#pragma once

#include "client/library/request.hpp"
#include "client/library/text.hpp"

namespace cuckood::cli {

// The number in the first word that starts so, as in "size=7" or "s7". 0 if there is none.
template <class Number>
Number number_in(std::string_view line, std::string_view start) {
  return client::to_number<Number>(client::field_of(line, start)).value_or(0);
}

// Whether a reply to `mg` has the token W, X or Z.
inline bool has_token(std::string_view line, std::string_view token) {
  while (!line.empty()) {
    if (client::take_until(line, ' ') == token) return true;
  }
  return false;
}

inline std::string me_request(std::string_view key) {
  const auto [word, base64] = client::MetaKey{key};
  // memcached 1.6.45 overlooks a "b" that is the last word.
  return "me " + word + (base64.empty() ? "" : " b k");
}

// A reply to `me` without the key, which could look like a field. Empty for a miss.
inline std::string_view me_fields(std::string_view line) {
  return line.starts_with("ME ") ? line.substr(std::min(line.find(' ', 3), line.size())) : "";
}

}  // namespace cuckood::cli
