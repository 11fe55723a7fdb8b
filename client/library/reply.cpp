#include "client/library/reply.hpp"

#include "client/library/text.hpp"

namespace cuckood::client {
namespace {

using Kind = Reply::Kind;

Kind kind_of(std::string_view word) {
  if (word == "VALUE" || word == "VA") return Kind::kValue;
  if (word == "END" || word == "EN") return Kind::kEnd;
  if (word == "STORED" || word == "HD" || word == "DELETED" || word == "TOUCHED" || word == "OK") {
    return Kind::kDone;
  }
  if (word == "NOT_FOUND" || word == "NF") return Kind::kNotFound;
  if (word == "NOT_STORED" || word == "NS") return Kind::kNotStored;
  if (word == "EXISTS" || word == "EX") return Kind::kChanged;
  if (word == "ERROR" || word == "CLIENT_ERROR" || word == "SERVER_ERROR" || word == "BUSY") {
    return Kind::kError;
  }
  return Kind::kOther;
}

// Takes a number, and the space after it, from `words`.
template <typename Number>
Number take_number(std::string_view& words, std::string_view line) {
  Number number{};
  const char* const end = words.data() + words.size();
  const auto [stop, error] = std::from_chars(end - words.size(), end, number);
  if (error != std::errc{} || (stop != end && *stop != ' ')) throw unexpected_reply(line);
  words = {stop == end ? end : stop + 1, end};
  return number;
}

}  // namespace

Reply parse_text_reply(std::string_view input) {
  // Half of all replies to reads, so it is worth not searching for.
  if (input.starts_with("END\r\n")) return {Kind::kEnd, 5, input.substr(0, 3)};

  const std::size_t newline = input.substr(0, kMaxReplyLineBytes).find('\n');
  if (newline == std::string_view::npos) {
    if (input.size() >= kMaxReplyLineBytes) throw unexpected_reply(input);
    return {};
  }
  std::string_view words = input.substr(0, newline);
  if (words.ends_with('\r')) words.remove_suffix(1);
  Reply reply{.wire_bytes = newline + 1, .line = words};
  const std::string_view first_word = take_until(words, ' ');
  reply.kind = kind_of(first_word);
  if (reply.kind != Kind::kValue) return reply;

  const bool classic = first_word == "VALUE";
  if (classic) {
    reply.key = take_until(words, ' ');
    reply.flags = take_number<std::uint32_t>(words, reply.line);
  }
  const auto data_bytes = take_number<std::size_t>(words, reply.line);
  if (data_bytes > kMaxValueBytes) throw unexpected_reply(reply.line);
  if (classic && !words.empty()) reply.cas = take_number<std::uint64_t>(words, reply.line);

  const std::string_view block = input.substr(reply.wire_bytes);
  if (block.size() < data_bytes + 2) return {};
  if (!block.substr(data_bytes).starts_with("\r\n")) {
    throw Failure{Status::kBadReply, "the data after " + quote(reply.line) + " has another length"};
  }
  reply.data = block.substr(0, data_bytes);
  reply.wire_bytes += data_bytes + 2;
  return reply;
}

Failure unexpected_reply(std::string_view bytes) {
  return {Status::kBadReply, "unexpected reply " + quote(bytes)};
}

}  // namespace cuckood::client
