#include "protocol/text/reply.hpp"

#include "protocol/model/cursor.hpp"
#include "protocol/text/words.hpp"

namespace cuckood::protocol {
namespace {

// Clients match on these texts, so they are memcached's to the letter.
std::string_view error_line(Status status) {
  using enum Status;
  // clang-format off
  switch (status) {
    case kNotNumeric: return "CLIENT_ERROR cannot increment or decrement non-numeric value";
    case kTooLarge: return "SERVER_ERROR object too large for cache";
    case kOutOfMemory: return "SERVER_ERROR out of memory storing object";
    case kFlushDisabled: return "CLIENT_ERROR flush_all not allowed";
    case kShutdownDisabled: return "SERVER_ERROR: shutdown not enabled";
    case kMetadumpDisabled: return "ERROR metadump not allowed";
    case kKeyDumpDisabled: return "ERROR key dump not allowed";
    case kCachedumpDisabled: return "CLIENT_ERROR stats cachedump not allowed";
    case kMetadumpInPipeline: return "ERROR cannot pipeline other commands before metadump";
    case kKeyDumpInPipeline: return "ERROR cannot pipeline other commands before mgdump";
    case kMemoryLimitUnavailable: return "MEMLIMIT_ADJUST_FAILED out of bounds or unable to adjust";
    case kBadFormat: return "CLIENT_ERROR bad command line format";
    case kBadDataChunk: return "CLIENT_ERROR bad data chunk";
    case kBadExptime: return "CLIENT_ERROR invalid exptime argument";
    case kBadDelta: return "CLIENT_ERROR invalid numeric delta argument";
    case kBadMetaDelta: return "CLIENT_ERROR invalid numeric delta value";
    case kBadMetaInitial: return "CLIENT_ERROR invalid numeric initial value";
    case kBadToken: return "CLIENT_ERROR bad token in command line format";
    case kBadBase64: return "CLIENT_ERROR error decoding key";
    case kInvalidFlag: return "CLIENT_ERROR invalid flag";
    case kDuplicateFlag: return "CLIENT_ERROR duplicate flag";
    case kInvalidOrDuplicateFlag: return "CLIENT_ERROR invalid or duplicate flag";
    case kTooManyFlags: return "CLIENT_ERROR options flags are too long";
    case kOpaqueTooLong: return "CLIENT_ERROR opaque token too long";
    case kBadStoreMode: return "CLIENT_ERROR invalid mode for ms M token";
    case kBadArithmeticMode: return "CLIENT_ERROR invalid mode for ma M token";
    case kBadShutdownMode: return "CLIENT_ERROR invalid shutdown mode";
    case kMemoryLimitTooSmall: return "MEMLIMIT_TOO_SMALL cannot set maxbytes to less than 8m";
    case kMemoryLimitInBytes: return "MEMLIMIT_ADJUST_FAILED input value is megabytes not bytes";
    case kBadCachedumpLine: return "CLIENT_ERROR bad command line";
    case kBadCachedumpClass: return "CLIENT_ERROR Illegal slab id";
    case kBadDumpClass: return "BADCLASS invalid class id";
    case kUnauthenticated: return "CLIENT_ERROR unauthenticated";
    case kLoginFailed: return "CLIENT_ERROR authentication failure";
    case kBadLoginToken: return "CLIENT_ERROR bad authentication token format";
    case kBadLoginTerminator: return "CLIENT_ERROR bad command line termination";
    case kLoginTokenTooLong: return "CLIENT_ERROR auth token too long";
    case kWatchDisabled: return "CLIENT_ERROR watch commands not allowed";
    case kTooManyWatchers: return "WATCHER_TOO_MANY log watcher limit reached";
    case kDetailDisabled: return "CLIENT_ERROR stats detail not allowed";
    case kBadDetailLine: return "CLIENT_ERROR usage: stats detail on|off|dump";
    // The rest are our own.
    case kDenied: return "CLIENT_ERROR access denied";
    case kDelayedFlushDenied: return "CLIENT_ERROR only admins may give flush_all a delay";
    case kTooManyLogins: return "SERVER_ERROR the other connections are kept for other tenants";
    case kPrefixesDisabled: return "CLIENT_ERROR stats prefixes not allowed";
    case kPrefixDeleteDisabled: return "CLIENT_ERROR delete_prefix not allowed";
    case kShrinkingDisabled: return "MEMLIMIT_ADJUST_FAILED lowering the limit is not allowed with -F";
    case kDumpWithoutDisk: return "SERVER_ERROR the disk did not answer, so the dump is incomplete";
    case kDumpOutrun: return "SERVER_ERROR items moved faster than they were read, so the dump is incomplete";
    case kDumpOfOldServer: return "SERVER_ERROR the server is being replaced, so the dump is incomplete";
    case kBadPrefixLine: return "CLIENT_ERROR usage: delete_prefix PREFIX [noreply], with a prefix of 1 to 250 bytes";
    case kBadMoveLine: return "CLIENT_ERROR usage: move status|cut_over|back|finish [force] [ITEMS_PER_SECOND]";
    case kNoMove: return "SERVER_ERROR there is no move; start the server with --move-from";
    case kNotDuringMove: return "SERVER_ERROR not possible until the move from memcached has finished";
    case kNotForMemcached: return "CLIENT_ERROR the key or the line cannot be passed on to memcached";
    case kNoAnswerFromMemcached: return "SERVER_ERROR memcached does not answer";
    case kNothingToReload: return "ERROR there are no certificates or users to reload";
    case kReloadFailed: return "SERVER_ERROR kept the old certificates, users or tenants; see the log";
    default: return "ERROR";
  }
  // clang-format on
}

void write_classic_success(Cursor& out, const Command& command, const Result& result) {
  // clang-format off
  switch (command.verb) {
    case Verb::kGet: out << "TOUCHED"; break;
    case Verb::kStore: case Verb::kLogin: out << "STORED"; break;
    case Verb::kDelete: out << "DELETED"; break;
    case Verb::kArithmetic: out << result.number; break;
    case Verb::kVersion: out << "VERSION " << kProtocolVersion; break;
    case Verb::kStats: out << "RESET"; break;
    default: out << "OK";
  }
  // clang-format on
}

std::string_view meta_code(const Command& command, Status status) {
  if (status == Status::kOk) return command.verb == Verb::kNoop ? "MN" : "HD";
  if (status == Status::kNotStored) return "NS";
  if (status == Status::kExists) return "EX";
  return command.verb == Verb::kGet || command.verb == Verb::kInspect ? "EN" : "NF";
}

void write_meta_flags(Cursor& out, const Command& command, const Result& result) {
  const std::string_view sent_key =
      command.key_is_base64 ? Words{command.words}.next() : command.key;
  const bool is_ok = result.status == Status::kOk;
  const bool is_hit = is_ok && command.verb == Verb::kGet;
  const bool has_item = is_hit || (is_ok && command.verb == Verb::kArithmetic);
  const bool is_store = command.verb == Verb::kStore;

  for (Words flags{command.words.substr(sent_key.size())}; !flags.empty();) {
    const std::string_view flag = flags.next_short();
    // clang-format off
    switch (flag.front()) {
      case 'O': out << ' ' << flag; break;
      case 'k': out << " k" << sent_key << (command.key_is_base64 ? " b" : ""); break;
      case 'c': if (has_item || is_store) out << " c" << result.cas; break;
      case 's': if (is_hit || is_store) out << " s" << result.size; break;
      case 't': if (has_item) out << " t" << result.seconds_left; break;
      case 'f': if (is_hit) out << " f" << result.flags; break;
      case 'l': if (is_hit) out << " l" << result.idle_seconds; break;
      case 'h': if (is_hit) out << (result.was_fetched ? " h1" : " h0"); break;
      default: break;
    }
    // clang-format on
  }
  if (result.was_claimed) out << " Z";
  if (result.is_stale) out << " X";
  if (result.won_claim) out << " W";
}

}  // namespace

// Flattened, so that the numbers of a hit cost no calls.
[[gnu::flatten]] char* write_classic_head(char* start, const Command& command,
                                          const Result& result) {
  Cursor out{start};
  if (result.has_value) {
    out << "VALUE " << command.key << ' ' << result.flags << ' ' << result.size;
    if (command.wants_cas) out << ' ' << result.cas;
  } else if (command.quiet || command.wants_value || command.verb == Verb::kQuit) {
    return start;
  } else if (result.status == Status::kOk) {
    write_classic_success(out, command, result);
  } else if (result.status == Status::kNotFound) {
    out << "NOT_FOUND";
  } else if (result.status == Status::kNotStored) {
    out << "NOT_STORED";
  } else if (result.status == Status::kExists) {
    out << "EXISTS";
  } else {
    out << error_line(result.status);
  }
  return (out << "\r\n").position();
}

char* write_meta_head(char* start, const Command& command, const Result& result) {
  Cursor out{start};
  const bool is_ok = result.status == Status::kOk;
  const Status routine = command.verb == Verb::kGet ? Status::kNotFound : Status::kOk;
  if (command.quiet && result.status == routine) return start;

  if (is_error(result.status)) {
    out << error_line(result.status);
  } else if (command.verb == Verb::kInspect && is_ok) {
    out << "ME " << Words{command.words}.next() << " exp=" << result.seconds_left
        << " la=" << result.idle_seconds << " cas=" << result.cas
        << (result.was_fetched ? " fetch=yes" : " fetch=no") << " cls=" << kOnlyClass
        << " size=" << result.size;
    if (result.is_on_disk) out << " held=disk";
    if (result.is_compressed) out << " held=compressed";
  } else {
    const bool has_number = is_ok && command.verb == Verb::kArithmetic && command.wants_value;
    if (result.has_value || has_number) {
      out << "VA " << result.size;
    } else {
      out << meta_code(command, result.status);
    }
    if (command.verb < Verb::kInspect) write_meta_flags(out, command, result);
    if (has_number) out << "\r\n" << result.number;
  }
  return (out << "\r\n").position();
}

}  // namespace cuckood::protocol
