#include "client/bench/trace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <istream>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "client/library/client.hpp"
#include "client/library/request.hpp"
#include "client/library/text.hpp"

namespace cuckood::bench {
namespace {

using client::quote;

constexpr std::size_t kMaxLineBytes = 4096;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kColumns =
    "timestamp, key, key size, value size, client, operation, TTL";

struct Fields {
  std::string_view timestamp, key, key_size, value_size, operation, ttl;
};

// Takes LF, CRLF and CR alike. Returns false at the end of the input.
bool read_line(std::streambuf& input, std::string& line) {
  line.clear();
  for (int byte = input.sbumpc(); byte != EOF; byte = input.sbumpc()) {
    if (byte == '\r' && input.sgetc() == '\n') input.sbumpc();
    if (byte == '\r' || byte == '\n') return true;
    if (line.size() == kMaxLineBytes) {
      throw std::invalid_argument{fmt::format("longer than {} bytes", kMaxLineBytes)};
    }
    line += static_cast<char>(byte);
  }
  return !line.empty();
}

// Empty for a comment or a blank row, and without the empty columns that may end a row.
std::string_view content_of(std::string_view line) {
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  line = client::trim(line.substr(0, line.find_last_not_of(",;\t ") + 1));
  // The space tells a comment from a spreadsheet's "#N/A".
  return line == "#" || line.starts_with("# ") ? std::string_view{} : line;
}

std::string_view unquoted(std::string_view field) {
  field = client::trim(field);
  const bool in_quotes = field.size() >= 2 && field.front() == '"' && field.back() == '"';
  return in_quotes ? client::trim(field.substr(1, field.size() - 2)) : field;
}

// Twitter's keys may hold unquoted commas, so the key is what the other six columns leave.
Fields split(std::string_view line, char separator) {
  const auto columns = std::count(line.begin(), line.end(), separator) + 1;
  if (columns < 7) {
    throw std::invalid_argument{
        fmt::format("{} has {} of the 7 columns: {}", quote(line), columns, kColumns)};
  }
  const auto take_last = [&] {
    const std::size_t at = line.rfind(separator);
    return unquoted(std::exchange(line, line.substr(0, at)).substr(at + 1));
  };
  Fields fields;
  fields.timestamp = unquoted(client::take_until(line, separator));
  fields.ttl = take_last();
  fields.operation = take_last();
  take_last();  // The client.
  fields.value_size = take_last();
  fields.key_size = take_last();
  fields.key = unquoted(line);
  return fields;
}

// Spreadsheets save with semicolons or tabs. The last column is a number, so what precedes it
// tells.
char separator_of(std::string_view line) {
  const std::size_t at = line.find_last_of(",;\t");
  return at == std::string_view::npos ? ',' : line[at];
}

bool is_header(const Fields& fields) {
  const auto is_name = [](std::string_view field) {
    return field.find_first_of("0123456789") == std::string_view::npos;
  };
  return is_name(fields.timestamp) && is_name(fields.key_size) && is_name(fields.value_size);
}

std::uint32_t number_in(std::string_view column, std::string_view field, std::uint32_t most) {
  if (field.ends_with(".0")) field.remove_suffix(2);
  const auto number = client::to_number<std::uint32_t>(field);
  if (number && *number <= most) return *number;
  throw std::invalid_argument{
      fmt::format("the {} {} is not a whole number from 0 to {}", column, quote(field), most)};
}

Verb verb_of(std::string_view field) {
  const std::string name = client::lower_case(field);
  if (name == "get" || name == "gets") return Verb::kGet;
  if (name == "add") return Verb::kAdd;
  if (name == "replace") return Verb::kReplace;
  if (name == "delete") return Verb::kDelete;
  // A trace has no CAS and no contents, so what these leave behind is written instead.
  for (const std::string_view write : {"set", "cas", "append", "prepend", "incr", "decr"}) {
    if (name == write) return Verb::kSet;
  }
  throw std::invalid_argument{"unknown operation " + quote(field)};
}

// Numbers the keys in the order of their first appearance.
class Translator {
 public:
  Operation translate(const Fields& fields) {
    if (!client::to_number<double>(fields.timestamp)) {
      throw std::invalid_argument{"the timestamp " + quote(fields.timestamp) + " is not a number"};
    }
    if (fields.key.empty()) throw std::invalid_argument{"the key is empty"};
    const auto key_bytes = number_in("key size", fields.key_size, client::kMaxKeyBytes);
    const Key fresh{static_cast<std::uint32_t>(keys_.size()), static_cast<std::uint8_t>(key_bytes)};
    Key& key = keys_.try_emplace(std::string{fields.key}, fresh).first->second;

    const Verb verb = verb_of(fields.operation);
    const std::uint32_t value_bytes =
        number_in("value size", fields.value_size, kMaxBenchValueBytes);
    const std::chrono::seconds ttl{number_in("TTL", fields.ttl, kMaxTtlSeconds)};
    // A read has no TTL, nor a size if it missed, so its refill takes the key's last known ones.
    const bool stores = verb != Verb::kGet && verb != Verb::kDelete;
    if (stores || value_bytes > 0) key.value_bytes = value_bytes;
    if (stores || ttl.count() > 0) key.exptime = client::to_exptime(ttl);
    return {key.number, key.value_bytes, key.exptime, key.key_bytes, verb};
  }

 private:
  static constexpr std::uint32_t kMaxTtlSeconds = 3650 * 86400;

  struct Key {
    std::uint32_t number;
    std::uint8_t key_bytes;
    std::uint32_t value_bytes = 0;
    std::int32_t exptime = 0;
  };
  std::unordered_map<std::string, Key> keys_;
};

}  // namespace

std::vector<Operation> read_trace(std::istream& input, std::optional<std::uint64_t> wanted) {
  std::vector<Operation> trace;
  Translator translator;
  std::string buffer;
  for (std::uint64_t line_number = 1; trace.size() != wanted; ++line_number) {
    try {
      if (!read_line(*input.rdbuf(), buffer)) break;
      const std::string_view line = content_of(buffer);
      if (line.empty()) continue;
      const Fields fields = split(line, separator_of(line));
      if (trace.empty() && is_header(fields)) continue;
      if (trace.size() == kMaxTraceRequests) {
        throw std::invalid_argument{"too many requests to hold; take the first with --requests"};
      }
      trace.push_back(translator.translate(fields));
    } catch (const std::exception& error) {
      throw std::runtime_error{fmt::format("line {}: {}", line_number, error.what())};
    }
  }
  if (trace.empty()) throw std::runtime_error{"it holds no requests"};
  return trace;
}

}  // namespace cuckood::bench
