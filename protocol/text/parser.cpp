#include "protocol/text/parser.hpp"

#include "protocol/text/commands.hpp"
#include "protocol/text/words.hpp"

namespace cuckood::protocol {
namespace {

constexpr auto kNowhere = std::string_view::npos;

bool has_overlong_word(std::string_view words) {
  while (words.size() > kMaxKeyBytes) {
    const std::size_t space = words.rfind(' ', kMaxKeyBytes);
    if (space == kNowhere) return true;
    words.remove_prefix(space + 1);
  }
  return false;
}

}  // namespace

std::size_t TextParser::parse(std::string_view input, Command& command, KeyBuffer& key) {
  if (state_ != State::kLineStart) return continue_keys(input, command);

  const std::size_t newline = input.find('\n');
  const bool is_whole = newline != kNowhere;
  if (!is_whole && input.size() <= kMaxPartialLineBytes) return 0;
  const std::string_view line =
      is_whole ? without_carriage_return(input.substr(0, newline)) : input;

  if (const std::size_t head = begin_keys(line, is_whole, command); head != 0) {
    if (state_ == State::kLineStart) return newline + 1;
    if (command.error != Status::kOk) return head;
    const std::size_t first_key = continue_keys(input.substr(head), command);
    if (first_key == 0) command.verb = Verb::kIgnore;
    return head + first_key;
  }
  if (!is_whole || newline >= kMaxLineBytes) return hang_up(input, command);

  if (newline < 3 && line != "mn") {
    command.refuse(Status::kBadFormat);
  } else if (line.starts_with(' ')) {
    command.refuse(Status::kUnknownCommand);
  } else {
    Words words{line};
    const std::string_view name = words.next_short();
    if (!parse_meta(name, words, command, key) && !parse_classic(name, words, command) &&
        !parse_admin(name, words, command)) {
      // A browser can be tricked into posting commands to a cache.
      if (words.last().starts_with("HTTP/")) return hang_up(input, command);
      command.refuse(Status::kUnknownCommand);
    }
  }
  return newline + 1;
}

std::size_t TextParser::begin_keys(std::string_view line, bool is_whole, Command& command) {
  if (!line.starts_with('g')) return 0;
  Words words{line};
  const std::string_view name = words.next_short();
  wants_cas_ = name == "gets" || name == "gats";
  touches_ = name == "gat" || name == "gats";
  if (name != "get" && !wants_cas_ && !touches_) return 0;

  const auto exptime = touches_ ? to_exptime(words.next_short()) : 0;
  if (is_whole && (words.empty() || has_overlong_word(words.rest()))) {
    command.refuse(Status::kBadFormat);
  } else if (!exptime) {
    command.refuse(Status::kBadExptime);
    if (!is_whole) state_ = State::kSkippingKeys;
  } else {
    exptime_ = *exptime;
    state_ = State::kInKeys;
  }
  key_list_bytes_ = 0;
  return line.size() - words.rest().size();
}

std::size_t TextParser::continue_keys(std::string_view input, Command& command) {
  std::size_t used = 0;
  if (state_ == State::kInKeys) {
    used = next_key(input, command);
  } else {
    const std::size_t newline = input.find('\n');
    if (newline != kNowhere) state_ = State::kLineStart;
    used = newline == kNowhere ? input.size() : newline + 1;
    command.verb = Verb::kIgnore;
  }
  if (key_list_bytes_ + used > kMaxKeyListBytes) return hang_up(input, command);
  key_list_bytes_ += static_cast<std::uint32_t>(used);
  return used;
}

std::size_t TextParser::next_key(std::string_view input, Command& command) {
  if (input.starts_with(' ')) {
    command.verb = Verb::kIgnore;
    return std::min(input.find_first_not_of(' '), input.size());
  }
  const std::string_view window = input.substr(0, kMaxKeyBytes + 2);
  std::string_view key = window.substr(0, window.find(' '));
  const std::size_t newline = key.find('\n');
  const std::size_t used = std::min(newline, key.size()) + 1;
  if (newline != kNowhere) {
    key = without_carriage_return(key.substr(0, newline));
    state_ = State::kLineStart;
  } else if (key.size() == input.size() && key.size() <= kMaxKeyBytes + 1) {
    return 0;
  }

  if (key.size() > kMaxKeyBytes) {
    command.refuse(Status::kBadFormat);
    if (newline != kNowhere) return used;
    // Far too long to be a mistaken key: this is no client of ours.
    command.closes = input.size() > kMaxPartialLineBytes &&
                     input.substr(0, kMaxPartialLineBytes).find_first_of(" \n") == kNowhere;
    state_ = State::kSkippingKeys;
    return key.size();
  }
  command.verb = key.empty() ? Verb::kEndOfKeys : Verb::kGet;
  command.key = key;
  command.wants_value = true;
  command.wants_cas = wants_cas_;
  command.ends_keys = newline != kNowhere;
  if (touches_) command.touch(exptime_);
  return used;
}

}  // namespace cuckood::protocol
