#include "client/library/reply.hpp"

#include "client/library/text.hpp"

namespace cuckood::client {
namespace {

using Kind = Reply::Kind;

Kind kind_of(std::string_view word) {
  if (word == "END" || word == "EN") return Kind::kEnd;
  if (word == "STORED" || word == "HD" || word == "DELETED" || word == "TOUCHED" || word == "OK") {
    return Kind::kDone;
  }
  if (word == "NOT_FOUND" || word == "NF") return Kind::kNotFound;
  if (word == "NOT_STORED" || word == "NS") return Kind::kNotStored;
  if (word == "EXISTS" || word == "EX") return Kind::kChanged;
  if (word == "ERROR" || word == "CLIENT_ERROR" || word == "SERVER_ERROR" || word == "BUSY" ||
      word.starts_with("MEMLIMIT_") || word.starts_with("WATCHER_")) {
    return Kind::kError;
  }
  return Kind::kOther;
}

// The words of one line, from left to right.
class Words {
 public:
  explicit Words(std::string_view line) : line_{line}, rest_{line} {}

  [[nodiscard]] bool empty() const { return rest_.empty(); }
  std::string_view take() { return take_until(rest_, ' '); }

  bool skip(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  template <typename Number>
  [[gnu::always_inline]] Number take_number() {
    Number number{};
    const char* const end = rest_.data() + rest_.size();
    const auto [stop, error] = std::from_chars(end - rest_.size(), end, number);
    rest_ = {stop, end};
    if (error != std::errc{} || !(empty() || skip(" "))) throw unexpected_reply(line_);
    return number;
  }

 private:
  std::string_view line_;
  std::string_view rest_;
};

}  // namespace

Reply parse_text_reply(std::string_view input) {
  // Half of all replies to reads, so it is worth not searching for.
  if (input.starts_with("END\r\n")) return {Kind::kEnd, 5, input.substr(0, 3)};

  const std::size_t newline = input.substr(0, kMaxReplyLineBytes).find('\n');
  if (newline == std::string_view::npos) {
    if (input.size() >= kMaxReplyLineBytes) throw unexpected_reply(input);
    return {};
  }
  std::string_view line = input.substr(0, newline);
  if (line.ends_with('\r')) line.remove_suffix(1);
  Words words{line};
  const bool classic = words.skip("VALUE ");
  if (!classic && !words.skip("VA ")) return {kind_of(words.take()), newline + 1, line};

  const std::string_view key = classic ? words.take() : std::string_view{};
  const auto flags = classic ? words.take_number<std::uint32_t>() : 0;
  const auto data_bytes = words.take_number<std::size_t>();
  const auto cas = classic && !words.empty() ? words.take_number<std::uint64_t>() : 0;
  if (data_bytes > kMaxValueBytes) throw unexpected_reply(line);

  const std::string_view block = input.substr(newline + 1);
  if (block.size() < data_bytes + 2) return {};
  if (!block.substr(data_bytes).starts_with("\r\n")) {
    throw Failure{Status::kBadReply, "the data after " + quote(line) + " has another length"};
  }
  return {Kind::kValue, newline + data_bytes + 3, line, key, block.substr(0, data_bytes), flags,
          cas};
}

Failure unexpected_reply(std::string_view bytes) {
  return {Status::kBadReply, "unexpected reply " + quote(bytes)};
}

}  // namespace cuckood::client
