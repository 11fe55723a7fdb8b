#include "client/terminal/json.hpp"

#include <array>
#include <boost/json/serialize.hpp>
#include <charconv>

namespace cuckood::client {
namespace {

void append_json(std::string& text, const boost::json::value& value) {
  if (const double* number = value.if_double()) {
    std::array<char, 400> digits;  // Enough for any double.
    text.append(digits.data(),
                std::to_chars(digits.begin(), digits.end(), *number, std::chars_format::fixed).ptr);
  } else if (const boost::json::array* elements = value.if_array()) {
    text += '[';
    for (const boost::json::value& element : *elements) {
      if (&element != elements->begin()) text += ',';
      append_json(text, element);
    }
    text += ']';
  } else if (const boost::json::object* members = value.if_object()) {
    text += '{';
    for (const auto& member : *members) {
      if (&member != members->begin()) text += ',';
      append_json(text += boost::json::serialize(member.key()) + ':', member.value());
    }
    text += '}';
  } else {
    text += boost::json::serialize(value);
  }
}

}  // namespace

std::string json_line(const boost::json::value& value) {
  std::string text;
  append_json(text, value);
  return text + '\n';
}

}  // namespace cuckood::client
