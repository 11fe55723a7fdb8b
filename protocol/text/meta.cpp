#include <openssl/evp.h>

#include <bitset>

#include "protocol/text/commands.hpp"

namespace cuckood::protocol {
namespace {

constexpr std::size_t kMaxWords = 20;
constexpr std::size_t kMaxOpaqueBytes = 31;

std::optional<std::string_view> decode_key(std::string_view text, KeyBuffer& buffer) {
  const int padded = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(buffer.data()),
                                     reinterpret_cast<const unsigned char*>(text.data()),
                                     static_cast<int>(text.size()));
  const auto padding = static_cast<int>(text.size() - std::min(text.find('='), text.size()));
  if (padded <= padding || padding > 2) return std::nullopt;
  return std::string_view{buffer.data(), static_cast<std::size_t>(padded - padding)};
}

std::optional<Mode> mode_for(Verb verb, char letter) {
  if (verb == Verb::kStore) {
    if (letter == 'S') return Mode::kSet;
    if (letter == 'E') return Mode::kAdd;
    if (letter == 'R') return Mode::kReplace;
    if (letter == 'A') return Mode::kAppend;
    if (letter == 'P') return Mode::kPrepend;
  } else {
    if (letter == 'I' || letter == '+') return Mode::kIncrement;
    if (letter == 'D' || letter == '-') return Mode::kDecrement;
  }
  return std::nullopt;
}

// Applies a line's flags to a command. Of several mistakes, it reports the one memcached would.
class FlagReader {
 public:
  FlagReader(Command& command, KeyBuffer& key) : command_{command}, key_{key} {}

  Status read(Words flags, std::size_t words_before) {
    if (command_.key.size() > kMaxKeyBytes) return malformed(Status::kBadFormat);
    if (flags.rest().size() > kMaxWords && words_before + flags.count() > kMaxWords) {
      return malformed(Status::kTooManyFlags);
    }
    std::bitset<UCHAR_MAX + 1> seen;
    while (!flags.empty()) {
      const std::string_view word = flags.next_short();
      const auto letter = static_cast<unsigned char>(word.front());
      if (seen[letter]) return malformed(Status::kDuplicateFlag);
      seen[letter] = true;
      if (!apply(word.front(), word.substr(1))) return malformed(Status::kInvalidFlag);
    }
    if (bad_argument_ != Status::kOk) return malformed(bad_argument_);
    if (mode_is_bad_) {
      return command_.verb == Verb::kStore ? Status::kBadStoreMode : Status::kBadArithmeticMode;
    }
    return opaque_is_too_long_ ? Status::kOpaqueTooLong : Status::kOk;
  }

 private:
  [[nodiscard]] Status malformed(Status why) const {
    return command_.verb == Verb::kArithmetic ? Status::kInvalidOrDuplicateFlag : why;
  }

  template <class T>
  T number(std::string_view argument, Status if_bad = Status::kBadToken) {
    const auto value = to_number<T>(argument);
    if (!value) bad_argument_ = if_bad;
    return value.value_or(0);
  }

  Exptime exptime(std::string_view argument) {
    const auto value = to_exptime(argument);
    if (!value) bad_argument_ = Status::kBadToken;
    return value.value_or(0);
  }

  void set_mode(std::string_view argument) {
    if (command_.verb != Verb::kStore && command_.verb != Verb::kArithmetic) return;
    const auto mode = mode_for(command_.verb, argument.empty() ? ' ' : argument.front());
    mode_is_bad_ = !mode;
    command_.mode = mode.value_or(Mode::kSet);
  }

  void use_base64_key() {
    const auto decoded = decode_key(command_.key, key_);
    if (!decoded) bad_argument_ = Status::kBadBase64;
    command_.key = decoded.value_or("");
    command_.key_is_base64 = true;
  }

  bool apply(char letter, std::string_view argument) {
    // clang-format off
    switch (letter) {
      case 'v': command_.wants_value = true; break;
      case 'q': command_.quiet = true; break;
      case 'u': command_.counts_as_read = false; break;
      case 'x': command_.empties = true; break;
      case 'I': command_.invalidates = true; break;
      case 'b': use_base64_key(); break;
      case 'M': set_mode(argument); break;
      case 'O': opaque_is_too_long_ = argument.size() > kMaxOpaqueBytes; break;
      case 't': command_.add(TtlStep::kReport); break;
      case 'T': command_.touch(exptime(argument)); break;
      case 'N': command_.create_on_miss(exptime(argument)); break;
      case 'R': command_.recache_ttl = exptime(argument);
                command_.add(TtlStep::kClaimIfEndingSoon); break;
      case 'C': command_.cas = number<std::uint64_t>(argument); break;
      case 'E': command_.new_cas = number<std::uint64_t>(argument); break;
      case 'F': command_.flags = number<std::uint32_t>(argument, Status::kBadFormat); break;
      case 'D': command_.amount = number<std::uint64_t>(argument, Status::kBadMetaDelta); break;
      case 'J': command_.initial = number<std::uint64_t>(argument, Status::kBadMetaInitial); break;
      // These shape only the reply, or are meant for proxies.
      case 'c': case 'f': case 'h': case 'k': case 'l': case 's': case 'L': case 'P': break;
      default: return false;
    }
    // clang-format on
    return true;
  }

  Command& command_;
  KeyBuffer& key_;
  Status bad_argument_ = Status::kOk;
  bool mode_is_bad_ = false;
  bool opaque_is_too_long_ = false;
};

// In these commands a CAS of 0 asks for no comparison.
void drop_unused_cas(Command& command) {
  const bool zero_is_no_check = command.joins() || command.verb == Verb::kArithmetic;
  if (command.mode == Mode::kAdd || (zero_is_no_check && command.cas == 0)) command.cas.reset();
}

// memcached refuses the line for a word that starts with anything else, before it reads any flag.
bool could_all_be_flags(Words words) {
  while (!words.empty()) {
    const char first = words.next().front();
    if ((first < 'A' || first > 'z') && (first < '0' || first > '9')) return false;
  }
  return true;
}

void parse_keyed(Verb verb, Words words, Command& command, KeyBuffer& key) {
  command.verb = verb;
  command.words = words.rest();
  command.key = words.next();
  if (command.key.empty()) return command.refuse(Status::kBadFormat);
  if (verb == Verb::kStore && !expect_data(words.next_short(), command)) return;
  if (verb == Verb::kArithmetic) command.mode = Mode::kIncrement;
  const Words flags = verb == Verb::kInspect ? Words{Words{words}.next() == "b" ? "b" : ""} : words;

  const Status status = FlagReader{command, key}.read(flags, verb == Verb::kStore ? 3 : 2);
  if ((status != Status::kOk || verb == Verb::kInspect) && !could_all_be_flags(words)) {
    return command.refuse(Status::kBadFormat);
  }
  if (status != Status::kOk) return command.refuse(status);
  drop_unused_cas(command);
}

}  // namespace

bool parse_meta(std::string_view name, Words words, Command& command, KeyBuffer& key) {
  if (name.size() != 2 || name[0] != 'm') return false;
  constexpr std::string_view kLetters = "gsdaen";
  constexpr std::array kVerbs{Verb::kGet,        Verb::kStore,   Verb::kDelete,
                              Verb::kArithmetic, Verb::kInspect, Verb::kNoop};
  for (std::size_t i = 0; i < kVerbs.size(); ++i) {
    if (kLetters[i] != name[1]) continue;
    command.dialect = Dialect::kMeta;
    command.verb = kVerbs[i];
    if (command.has_key()) parse_keyed(kVerbs[i], words, command, key);
    return true;
  }
  return false;
}

}  // namespace cuckood::protocol
