#include "tests/simulation/wire.hpp"

#include <algorithm>
#include <sstream>

#include "tests/simulation/world.hpp"

namespace cuckood::simulation {
namespace {

using enum Request::Kind;

std::string big_endian(std::uint64_t number, std::size_t bytes) {
  std::string text;
  while (bytes-- != 0) text += static_cast<char>(number >> 8 * bytes);
  return text;
}

std::uint64_t number_in(std::string_view big_endian) {
  std::uint64_t number = 0;
  for (const unsigned char byte : big_endian) number = number << 8 | byte;
  return number;
}

std::string encode_binary(const Request& request) {
  constexpr std::array kOpcodes{0x01, 0x02, 0x03, 0x0e, 0x0f, 0x01, 0x00,
                                0x1d, 0x1c, 0x04, 0x05, 0x08, 0x21};
  const Request::Kind kind = request.kind;
  std::string extras;
  if (kind <= kReplace || kind == kCas) extras = big_endian(request.flags, 4);
  if (!extras.empty() || kind == kGetAndTouch || kind == kTouch || kind == kFlush)
    extras += big_endian(request.seconds, 4);
  if (kind == kIncrement)
    extras = big_endian(request.number, 8) + big_endian(0, 8) + big_endian(UINT32_MAX, 4);
  const std::string key = kind == kLogin ? "PLAIN" : request.key;
  const std::string value = (kind == kLogin ? '\0' + request.key + '\0' : "") + request.value;
  return "\x80" + big_endian(kOpcodes.at(static_cast<std::size_t>(kind)), 1) +
         big_endian(key.size(), 2) + big_endian(extras.size(), 1) + big_endian(0, 3) +
         big_endian(extras.size() + key.size() + value.size(), 4) + big_endian(0, 4) +
         big_endian(kind == kCas ? request.number : 0, 8) + extras + key + value;
}

std::string line_of(const Request& request) {
  const auto& [kind, dialect, key, more_keys, value, flags, seconds, number, began_at] = request;
  const bool is_meta = dialect == Dialect::kMeta;
  if (kind <= kCas) {
    constexpr std::array kVerbs{"set", "add", "replace", "append", "prepend", "cas"};
    const auto index = static_cast<std::size_t>(kind);
    const std::string cas = kind == kCas ? fmt::format(" {}{}", is_meta ? "C" : "", number) : "";
    return is_meta ? fmt::format("ms {} {} F{} T{} M{}{} c", key, value.size(), flags, seconds,
                                 "SERAPS"[index], cas)
                   : fmt::format("{} {} {} {} {}{}", kVerbs[index], key, flags, seconds,
                                 value.size(), cas);
  }
  const auto either = [&](std::string_view meta, std::string_view classic) {
    return fmt::format(fmt::runtime(is_meta ? meta : classic), request.key, request.seconds,
                       request.number);
  };
  // clang-format off
  switch (kind) {
    case kGet: return either("mg {0} v f c", "gets {0}");
    case kGetAndTouch: return either("mg {0} v f c T{1}", "gats {1} {0}");
    case kTouch: return either("mg {0} T{1}", "touch {0} {1}");
    case kDelete: return either("md {0}", "delete {0}");
    case kIncrement: return either("ma {0} D{2} v", "incr {0} {2}");
    case kFlush: return fmt::format("flush_all {}", seconds);
    case kLogin: return fmt::format("set auth 0 0 {}\r\n{} {}", key.size() + 1 + value.size(), key, value);
    case kPeek: return fmt::format("mg {} s f c", key);
    case kGetMany: return fmt::format("gets {}", fmt::join(more_keys, " "));
    case kDeletePrefix: return "delete_prefix " + key;
    case kDump: return "lru_crawler mgdump all";
    case kSurvey: return "stats prefixes";
    default: return fmt::format("cache_memlimit {}", number);
  }
  // clang-format on
}

std::optional<Reply> decode_binary(const Request& request, std::string_view& bytes) {
  constexpr std::size_t kHeaderBytes = 24;
  if (bytes.size() < kHeaderBytes) return std::nullopt;
  require(bytes[0] == '\x81', "a binary reply starts with {:?}", bytes.substr(0, kHeaderBytes));
  const std::uint64_t status = number_in(bytes.substr(6, 2));
  const std::size_t body_size = number_in(bytes.substr(8, 4));
  const bool has_value = status == 0 && (request.kind == kGet || request.kind == kGetAndTouch);
  const std::size_t head_size = kHeaderBytes + (has_value ? 4 : body_size);
  if (bytes.size() < head_size) return std::nullopt;
  const std::string_view body = bytes.substr(kHeaderBytes, head_size - kHeaderBytes);

  using enum Reply::Kind;
  static const std::map<std::uint64_t, Reply::Kind> kinds{
      {0, kOk},         {1, kNotFound},   {2, kExists},      {5, kNotStored},
      {0x20, kRefused}, {0x24, kRefused}, {0x82, kNoMemory}, {0x86, kRefused}};
  require(kinds.contains(status), "a binary reply has the status {}", status);
  Reply reply{.kind = kinds.at(status), .has_value = has_value};
  if (const std::uint64_t cas = number_in(bytes.substr(16, 8))) reply.cas = cas;
  if (has_value) reply.flags = number_in(body), reply.size = body_size - 4;
  if (request.kind == kIncrement) reply.number = number_in(body);
  bytes.remove_prefix(head_size);
  return reply;
}

Reply decode_line(const Request& request, const std::string& line) {
  using enum Reply::Kind;
  // clang-format off
  static const std::vector<std::pair<std::string_view, Reply::Kind>> starts{
      {"STORED", kOk}, {"DELETED", kOk}, {"TOUCHED", kOk}, {"OK", kOk}, {"HD", kOk}, {"VA", kOk},
      {"NOT_FOUND", kNotFound}, {"NF", kNotFound}, {"END", kEnd}, {"EN", kNotFound},
      {"NOT_STORED", kNotStored}, {"NS", kNotStored}, {"EX", kExists},
      {"mg ", kItem}, {"STAT ", kItem}, {"SERVER_ERROR out of memory", kNoMemory},
      {"CLIENT_ERROR authentication failure", kRefused}, {"ERROR cannot pipeline", kRefused},
      {"CLIENT_ERROR access denied", kRefused},
      {"MEMLIMIT_ADJUST_FAILED", kRefused}, {"SERVER_ERROR the disk did not", kRefused},
      {"SERVER_ERROR the server is being replaced", kRefused}, {"SERVER_ERROR memcached does not", kRefused}};
  // clang-format on
  if (request.kind == kIncrement && std::isdigit(line[0]) != 0)
    return {.number = std::stoull(line)};
  const auto start =
      std::ranges::find_if(starts, [&](auto& each) { return line.starts_with(each.first); });
  require(start != starts.end(), "the reply to {:?} is {:?}", line_of(request), line.substr(0, 80));

  Reply reply{start->second};
  std::istringstream words{line};
  std::string word;
  words >> word;
  reply.has_value = word == "VA" || word == "VALUE";
  if (word == "VALUE" || word == "mg") words >> reply.key;
  if (word == "VALUE")
    words >> reply.flags.emplace() >> reply.size.emplace() >> reply.cas.emplace();
  if (word == "VA") words >> reply.size.emplace();
  while (reply.kind == kOk && words >> word) {
    (word[0] == 'f'   ? reply.flags
     : word[0] == 'c' ? reply.cas
                      : reply.size) = std::stoull(word.substr(1));
  }
  return reply;
}

}  // namespace

std::string encode(const Request& request) {
  if (request.dialect == Dialect::kBinary) return encode_binary(request);
  return line_of(request) + "\r\n" + (request.kind <= kCas ? request.value + "\r\n" : "");
}

std::optional<Reply> decode(const Request& request, std::string_view& bytes) {
  if (request.dialect == Dialect::kBinary) return decode_binary(request, bytes);
  const std::size_t end = bytes.find("\r\n");
  if (end == std::string_view::npos) return std::nullopt;
  const std::string line{bytes.substr(0, end)};
  bytes.remove_prefix(end + 2);
  return decode_line(request, line);
}

}  // namespace cuckood::simulation
