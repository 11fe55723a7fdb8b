#include "protocol/text/commands.hpp"

namespace cuckood::protocol {
namespace {

// memcached reads these two fields with strtol(), and all other numbers more strictly.
template <class Number>
std::optional<Number> to_loose_number(std::string_view word) {
  if (const auto number = to_number<Number>(word)) return number;
  constexpr std::string_view kSpace = "\t\v\f\r";
  word.remove_prefix(std::min(word.find_first_not_of(kSpace), word.size()));
  word = word.substr(0, word.find_first_of(kSpace));
  if (word == "-0" || (word.starts_with('+') && !word.starts_with("+-"))) word.remove_prefix(1);
  return to_number<Number>(word);
}

// <key> <flags> <exptime> <bytes> [<cas>] [noreply]
void parse_storage(Mode mode, bool has_cas, Words words, Command& command) {
  const bool noreply = words.ends_in_noreply();
  command.key = words.next();
  const auto flags = to_loose_number<std::uint32_t>(words.next_short());
  const auto exptime = to_loose_number<Exptime>(words.next_short());
  if (!expect_data(words.next_short(), command)) return;
  command.quiet = noreply;
  if (has_cas) command.cas = to_number<std::uint64_t>(words.next());
  if (command.key.size() > kMaxKeyBytes || !flags || !exptime || (has_cas && !command.cas)) {
    return command.refuse(Status::kBadFormat);
  }
  command.verb = Verb::kStore;
  command.mode = mode;
  command.flags = *flags;
  command.ttl = as_meant(*exptime);
}

// <key> [<argument>] [noreply]. Returns the argument, or nothing if the command was refused.
std::optional<std::string_view> parse_keyed(Verb verb, bool has_argument, Words words,
                                            Command& command) {
  const bool noreply = words.ends_in_noreply();
  command.key = words.next();
  const bool is_complete = !command.key.empty() && !(has_argument && words.empty());
  command.quiet = is_complete && noreply;
  if (!is_complete || command.key.size() > kMaxKeyBytes) {
    command.refuse(Status::kBadFormat);
    return std::nullopt;
  }
  command.verb = verb;
  return words.next();
}

void parse_arithmetic(Mode mode, Words words, Command& command) {
  const auto argument = parse_keyed(Verb::kArithmetic, true, words, command);
  if (!argument) return;
  const auto delta = to_number<std::uint64_t>(*argument);
  if (!delta) return command.refuse(Status::kBadDelta);
  command.mode = mode;
  command.amount = *delta;
}

void parse_touch(Words words, Command& command) {
  const auto argument = parse_keyed(Verb::kGet, true, words, command);
  if (!argument) return;
  const auto exptime = to_exptime(*argument);
  if (!exptime) return command.refuse(Status::kBadExptime);
  command.touch(*exptime);
}

}  // namespace

bool parse_classic(std::string_view name, Words words, Command& command) {
  if (name == "set") {
    parse_storage(Mode::kSet, false, words, command);
  } else if (name == "delete") {
    parse_keyed(Verb::kDelete, false, words, command);
  } else if (name == "add") {
    parse_storage(Mode::kAdd, false, words, command);
  } else if (name == "cas") {
    parse_storage(Mode::kSet, true, words, command);
  } else if (name == "incr") {
    parse_arithmetic(Mode::kIncrement, words, command);
  } else if (name == "decr") {
    parse_arithmetic(Mode::kDecrement, words, command);
  } else if (name == "touch") {
    parse_touch(words, command);
  } else if (name == "replace") {
    parse_storage(Mode::kReplace, false, words, command);
  } else if (name == "append") {
    parse_storage(Mode::kAppend, false, words, command);
  } else if (name == "prepend") {
    parse_storage(Mode::kPrepend, false, words, command);
  } else {
    return false;
  }
  return true;
}

}  // namespace cuckood::protocol
