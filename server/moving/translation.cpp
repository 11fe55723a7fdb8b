#include "server/moving/translation.hpp"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <algorithm>

namespace cuckood::server::moving {
namespace {

using protocol::Command;
using protocol::Dialect;
using protocol::Mode;
using protocol::Status;
using protocol::Verb;
using protocol::Words;

bool is_plain(std::string_view key) {
  return std::ranges::none_of(
      key, [](char byte) { return byte == ' ' || byte == '\r' || byte == '\n' || byte == '\0'; });
}

// memcached reads 32 bits.
protocol::Exptime sent_form(protocol::Exptime exptime) {
  return std::clamp<protocol::Exptime>(exptime, -1, INT32_MAX);
}

template <class... Arguments>
void append(std::string& out, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  fmt::format_to(std::back_inserter(out), format, std::forward<Arguments>(arguments)...);
}

void write_classic_get(std::string& out, const Command& command, bool wants_cas) {
  out += command.has_ttl ? "gat" : "get";
  if (wants_cas) out += 's';
  if (command.has_ttl) append(out, " {}", sent_form(command.ttl));
  (out += ' ') += command.key;
}

void write_classic(std::string& out, const Command& command) {
  constexpr std::array kNames{"set", "add", "replace", "append", "prepend", "incr", "decr"};
  const char* const name = command.cas ? "cas" : kNames[static_cast<std::size_t>(command.mode)];
  if (command.verb == Verb::kGet && command.wants_value) {
    write_classic_get(out, command, command.wants_cas);
  } else if (command.verb == Verb::kGet) {
    append(out, "touch {} {}", command.key, sent_form(command.ttl));
  } else if (command.verb == Verb::kDelete) {
    append(out, "delete {}", command.key);
  } else if (command.verb == Verb::kArithmetic) {
    append(out, "{} {} {}", name, command.key, command.amount);
  } else {
    append(out, "{} {} {} {} {}", name, command.key, command.flags, sent_form(command.ttl),
           command.data_size);
    if (command.cas) append(out, " {}", *command.cas);
  }
}

std::string_view meta_name(Verb verb) {
  return std::array{"mg", "ms", "md", "ma", "me"}[static_cast<std::size_t>(verb)];
}

void write_meta(std::string& out, const Command& command) {
  Words words{command.words};
  append(out, "{} {}", meta_name(command.verb), words.next());
  if (command.verb == Verb::kStore) words.next(), append(out, " {}", command.data_size);
  while (!words.empty()) {
    if (const std::string_view flag = words.next(); flag.front() != 'q') (out += ' ') += flag;
  }
}

void write_key(std::string& out, std::string_view key) {
  if (is_plain(key)) return void(out += key);
  std::array<unsigned char, protocol::kMaxKeyBytes + 1> encoded;
  const int size =
      EVP_EncodeBlock(encoded.data(), reinterpret_cast<const unsigned char*>(key.data()),
                      static_cast<int>(key.size()));
  out.append(encoded.begin(), encoded.begin() + size);
}

// A binary touch is answered with the flags and the CAS, which only a read gives.
void write_binary_as_text(std::string& out, const Command& command) {
  if (command.verb == Verb::kGet && is_plain(command.key))
    return write_classic_get(out, command, true);
  write_key((out += meta_name(command.verb)) += ' ', command.key);
  const char mode = "SERAPID"[static_cast<std::size_t>(command.mode)];
  if (command.verb == Verb::kGet) {
    out += " v f c";
    if (command.has_ttl) append(out, " T{}", sent_form(command.ttl));
  } else if (command.verb == Verb::kStore) {
    append(out, " {} M{} F{} T{} c", command.data_size, mode, command.flags,
           sent_form(command.ttl));
  } else if (command.verb == Verb::kArithmetic) {
    append(out, " M{} D{} v c", mode, command.amount);
    if (command.creates) append(out, " N{} J{}", sent_form(command.create_ttl), command.initial);
  }
  if (command.cas) append(out, " C{}", *command.cas);
  if (!is_plain(command.key)) out += " b";
}

Status status_of(std::string_view code, std::string_view line) {
  if (code == "VA" || code == "VALUE" || code == "HD" || code == "OK") return Status::kOk;
  if (code == "EN" || code == "END" || code == "NF") return Status::kNotFound;
  if (code == "NS") return Status::kNotStored;
  if (code == "EX") return Status::kExists;
  constexpr auto kErrors = std::to_array<std::pair<std::string_view, Status>>(
      {{"CLIENT_ERROR cannot increment", Status::kNotNumeric},
       {"CLIENT_ERROR flush_all not allowed", Status::kFlushDisabled},
       {"SERVER_ERROR object too large", Status::kTooLarge},
       {"SERVER_ERROR out of memory", Status::kOutOfMemory}});
  const auto* error =
      std::ranges::find_if(kErrors, [&](auto& each) { return line.starts_with(each.first); });
  return error == kErrors.end() ? Status::kNoAnswerFromMemcached : error->second;
}

template <class Number>
Number number_or_0(std::string_view text) {
  return protocol::to_number<Number>(text).value_or(0);
}

}  // namespace

bool can_be_named(std::string_view key) {
  constexpr std::size_t kMostBytesInBase64 = protocol::kMaxKeyBytes / 4 * 3;
  return key.size() <= kMostBytesInBase64 || is_plain(key);
}

bool can_be_sent(const Command& command) {
  // A little less than memcached 1.6.18 takes.
  constexpr std::size_t kMostWords = 17;
  constexpr std::size_t kMostLineBytes = 1000;
  if (command.dialect == Dialect::kBinary) return can_be_named(command.key);
  if (command.dialect == Dialect::kClassic) return is_plain(command.key);
  return can_be_named(command.key) && command.words.size() <= kMostLineBytes &&
         command.words.find('\0') == command.words.npos &&
         Words{command.words}.count() <= kMostWords;
}

void write_meta_start(std::string& out, std::string_view name, std::string_view key) {
  write_key((out += name) += ' ', key);
  if (!is_plain(key)) out += " b";
}

void write_request(std::string& out, const Command& command) {
  if (command.verb == Verb::kFlush) {
    append(out, "flush_all {}", std::max<protocol::Exptime>(sent_form(command.ttl), 0));
  } else if (command.dialect == Dialect::kClassic) {
    write_classic(out, command);
  } else if (command.dialect == Dialect::kMeta) {
    write_meta(out, command);
  } else {
    write_binary_as_text(out, command);
  }
  out += "\r\n";
}

std::optional<std::size_t> announced_size(std::string_view line) {
  if (!line.starts_with("VA")) return std::nullopt;
  Words words{line};
  if (words.next_short() == "VALUE") words.next(), words.next_short();
  return number_or_0<std::uint32_t>(words.next_short());
}

protocol::Result result_of(std::string_view line) {
  Words words{line};
  const std::string_view code = words.next_short();
  protocol::Result result{.status = status_of(code, line), .has_value = code.starts_with("VA")};
  if (code == "VALUE") words.next(), result.flags = number_or_0<std::uint32_t>(words.next_short());
  if (result.has_value) result.size = number_or_0<std::uint32_t>(words.next_short());
  if (code == "VALUE") result.cas = number_or_0<std::uint64_t>(words.next_short());
  while (result.status == Status::kOk && !words.empty()) {
    const std::string_view flag = words.next_short();
    // clang-format off
    switch (flag.front()) {
      case 'f': result.flags = number_or_0<std::uint32_t>(flag.substr(1)); break;
      case 'c': result.cas = number_or_0<std::uint64_t>(flag.substr(1)); break;
      case 't': result.seconds_left = number_or_0<std::int64_t>(flag.substr(1)); break;
      case 'h': result.was_fetched = flag == "h1"; break;
      case 'X': result.is_stale = true; break;
      case 'Z': result.was_claimed = true; break;
      case 'W': result.won_claim = true; break;
      default: break;
    }
    // clang-format on
  }
  return result;
}

}  // namespace cuckood::server::moving
