#include "client/bench/trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <istream>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "client/bench/trace_rows.hpp"
#include "client/library/client.hpp"
#include "client/library/request.hpp"
#include "client/library/text.hpp"

namespace cuckood::bench {
namespace {

using client::quote;

std::uint32_t number_in(std::string_view column, std::string_view field, std::uint32_t most) {
  if (field.ends_with(".0") || field.ends_with(",0")) field.remove_suffix(2);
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
  Operation translate(const TraceRow& row) {
    if (row.timestamp.find_first_of("0123456789") == std::string::npos) {
      throw std::invalid_argument{"the timestamp " + quote(row.timestamp) + " is not a time"};
    }
    if (row.key.empty()) throw std::invalid_argument{"the key is empty"};
    const auto key_bytes = number_in("key size", row.key_size, client::kMaxKeyBytes);
    const Key fresh{static_cast<std::uint32_t>(keys_.size()), static_cast<std::uint8_t>(key_bytes)};
    const auto [entry, is_new] = keys_.try_emplace(std::string{row.key}, fresh);
    Key& key = entry->second;

    const Verb verb = verb_of(row.operation);
    const std::uint32_t value_bytes = number_in("value size", row.value_size, kMaxBenchValueBytes);
    const std::chrono::seconds ttl{number_in("TTL", row.ttl, kMaxTtlSeconds)};
    // A read has no TTL, nor a size if it missed, so its refill takes the key's last known ones.
    const bool stores = verb != Verb::kGet && verb != Verb::kDelete;
    if (stores || value_bytes > 0) key.value_bytes = value_bytes;
    if (stores || ttl.count() > 0) key.exptime = client::to_exptime(ttl);
    if (is_new && verb == Verb::kGet && value_bytes > 0)
      held_at_start.push_back(
          {key.number, key.value_bytes, key.exptime, key.key_bytes, Verb::kSet});
    return {key.number, key.value_bytes, key.exptime, key.key_bytes, verb};
  }

  std::vector<Operation> held_at_start;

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

Trace read_trace(std::istream& input, std::optional<std::uint64_t> wanted) {
  std::vector<Operation> trace;
  Translator translator;
  TraceRows rows{input};
  try {
    while (trace.size() != wanted) {
      const auto row = rows.next();
      if (!row) break;
      if (trace.size() == kMaxTraceRequests) {
        throw std::invalid_argument{"too many requests to hold; take the first with --requests"};
      }
      trace.push_back(translator.translate(*row));
    }
  } catch (const std::exception& error) {
    throw std::runtime_error{fmt::format("line {}: {}", rows.line_number(), error.what())};
  }
  if (trace.empty()) throw std::runtime_error{"it holds no requests"};
  return {std::move(trace),
          {translator.held_at_start.rbegin(), translator.held_at_start.rend()},
          rows.is_recording()};
}

}  // namespace cuckood::bench
