#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "protocol/model/status.hpp"

namespace cuckood::protocol {

inline constexpr std::size_t kMaxKeyBytes = 250;

// Clients parse the version to learn what they may send, so it is memcached's and not ours.
inline constexpr std::string_view kProtocolVersion = "1.6.45";

// memcached sorts items into classes by size, and its tools expect at least one.
inline constexpr std::uint32_t kOnlyClass = 1;

enum class Dialect : std::uint8_t { kClassic, kMeta, kBinary };

enum class Verb : std::uint8_t {
  // On one key. A multi-get is one kGet for each key.
  kGet,
  kStore,
  kDelete,
  kArithmetic,
  kInspect,

  kNoop,
  kEndOfKeys,    // Of a multi-get, when that was not known at its last key.
  kAcknowledge,  // Tunes something that only memcached has.
  kVersion,
  kFlush,
  kDeletePrefix,
  kStats,
  kDetail,  // stats detail
  kWatch,
  kDump,
  kVerbosity,
  kMemoryLimit,
  kDiskItemSize,  // Only larger items go to disk.
  kMove,          // An order for a move from memcached.
  kReload,        // Reads the users and the certificates again.
  kLogin,         // It has failed already if it has an `error`.
  kListMechanisms,
  kShutdown,
  kQuit,
  kRefuse,     // Could not be parsed: answer with `error`.
  kHiddenGet,  // Of a key that its user may not read: answer with a miss.
  kIgnore,     // Bytes that call for no reply.
};

enum class Mode : std::uint8_t {
  kSet,
  kAdd,
  kReplace,
  kAppend,
  kPrepend,
  kIncrement,
  kDecrement,
  kMetadump,
  kKeyDump,
  kCachedump,
  kDetailOn,
  kDetailOff,
  kDetailDump,
  kMoveStatus,
  kMoveCutOver,
  kMoveBack,
  kMoveFinish,
};

// What a watcher is told of, as bits.
using WatchKinds = std::uint8_t;
inline constexpr WatchKinds kFetchers = 1, kMutations = 2, kDeletions = 4, kEvictions = 8,
                            kConnectionEvents = 16;

// As clients give it: 0 is never, up to 30 days is a lifetime, more is a Unix time, and less than 0
// is already over.
using Exptime = std::int64_t;
inline constexpr Exptime kLongestLifetime = 30 * 24 * 60 * 60;

// What a read or an arithmetic command does about the item's expiry. The steps act in order.
enum class TtlStep : std::uint8_t { kEnd, kSet, kSetIfCreated, kClaimIfEndingSoon, kReport };

// A request in any dialect. The meta protocol can say all that the others can, so the fields follow
// its flags. Views point into the parser's input, or at the KeyBuffer that it was given.
struct Command {
  Verb verb = Verb::kRefuse;
  Dialect dialect = Dialect::kClassic;
  Mode mode = Mode::kSet;
  Status error = Status::kOk;

  bool quiet = false;          // noreply, q, or a quiet opcode. Each hides different replies.
  bool wants_value = false;    // v
  bool wants_cas = false;      // gets and gats
  bool ends_keys = false;      // The last key of a classic get.
  bool counts_as_read = true;  // Not u.
  bool creates = false;        // N: a miss creates the item.
  bool invalidates = false;    // I
  bool empties = false;        // x
  bool has_ttl = false;        // T
  bool key_is_base64 = false;  // b
  bool closes = false;         // The connection cannot be kept in step after this.
  bool has_data = false;       // A data block follows, to be stored or, if refused, skipped.
  bool is_forced = false;      // Of a kMove.
  bool is_narrowed =
      false;  // To its user's rights: a get leaves no mark, and a flush spares others.
  std::uint8_t opcode = 0;  // Binary. It and `opaque` are echoed.
  std::array<TtlStep, 4> ttl_steps{};
  std::uint32_t opaque = 0;
  std::uint32_t flags = 0;  // F
  std::uint32_t data_size = 0;

  // For kStats, the group. For kLogin, the user. For kDeletePrefix, the prefix.
  std::string_view key;
  // Meta: the key as it was sent, then the flags. For kStats, the group's argument. For kLogin, the
  // password.
  std::string_view words;
  Exptime ttl = 0;                       // T, or the delay of a flush.
  Exptime create_ttl = 0;                // N
  Exptime recache_ttl = 0;               // R
  std::optional<std::uint64_t> cas;      // C
  std::optional<std::uint64_t> new_cas;  // E
  std::uint64_t amount = 1;              // D, a verbosity, megabytes, items, a rate, or WatchKinds.
  std::uint64_t initial = 0;             // J

  [[nodiscard]] bool has_key() const { return verb <= Verb::kInspect; }
  [[nodiscard]] bool joins() const { return mode == Mode::kAppend || mode == Mode::kPrepend; }
  // For a command on one key: whether it might store, change or remove the item.
  [[nodiscard]] bool may_change_item() const {
    return verb == Verb::kGet ? has_ttl || creates : verb != Verb::kInspect;
  }
  // Text ends a data block with CRLF.
  [[nodiscard]] std::size_t terminator_size() const { return dialect == Dialect::kBinary ? 0 : 2; }
  [[nodiscard]] std::size_t block_size() const { return data_size + terminator_size(); }
  [[nodiscard]] bool is_terminator(std::string_view after_data) const {
    return dialect == Dialect::kBinary || after_data == "\r\n";
  }

  void refuse(Status why) {
    verb = Verb::kRefuse;
    error = why;
  }
  void ask_for_stats(std::string_view group, std::string_view argument) {
    verb = group == "detail" ? Verb::kDetail : Verb::kStats;
    key = group;
    words = argument.substr(0, kMaxKeyBytes);
    if (verb != Verb::kDetail) return;
    mode = argument == "on"    ? Mode::kDetailOn
           : argument == "off" ? Mode::kDetailOff
                               : Mode::kDetailDump;
    // Whether it is allowed is asked first, so this is not yet a refusal.
    if (mode == Mode::kDetailDump && argument != "dump") error = Status::kBadDetailLine;
  }
  void add(TtlStep step) {
    for (TtlStep& each : ttl_steps) {
      if (each != TtlStep::kEnd) continue;
      each = step;
      return;
    }
  }
  void touch(Exptime exptime) {
    ttl = exptime;
    has_ttl = true;
    add(TtlStep::kSet);
  }
  void create_on_miss(Exptime exptime) {
    create_ttl = exptime;
    creates = true;
    add(TtlStep::kSetIfCreated);
  }
};

// Takes all of the input, for a connection that is to be closed with no reply.
inline std::size_t hang_up(std::string_view input, Command& command) {
  command.verb = Verb::kIgnore;
  command.closes = true;
  return input.size();
}

// Room for a key that was sent in base64.
using KeyBuffer = std::array<char, kMaxKeyBytes>;

// What running a Command found. Fields that it did not ask for may be left as they are here.
struct Result {
  Status status = Status::kOk;
  bool has_value = false;  // The value's bytes follow the head of the reply.
  bool was_fetched = false;
  bool is_stale = false;
  bool was_claimed = false;
  bool won_claim = false;
  bool is_on_disk = false;
  bool is_compressed = false;
  std::uint32_t flags = 0;
  std::uint32_t idle_seconds = 0;
  std::uint64_t cas = 0;
  std::size_t size = 0;            // Of the value; for kInspect, of the whole item.
  std::int64_t seconds_left = -1;  // -1 is never.
  std::uint64_t number = 0;        // After arithmetic.
};

}  // namespace cuckood::protocol
