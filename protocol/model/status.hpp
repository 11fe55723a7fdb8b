#pragma once

#include <cstdint>

namespace cuckood::protocol {

// How a command ended, in terms that every dialect has a reply for.
enum class Status : std::uint8_t {
  kOk,
  kNotFound,
  kNotStored,
  kExists,  // The CAS differs.

  // The rest are errors. These come from running a command:
  kNotNumeric,
  kTooLarge,
  kOutOfMemory,
  kFlushDisabled,
  kPrefixDeleteDisabled,
  kShrinkingDisabled,
  kDumpWithoutDisk,
  kDumpOutrun,
  kDumpOfOldServer,
  kWatchDisabled,
  kTooManyWatchers,
  kDetailDisabled,
  kPrefixesDisabled,
  kShutdownDisabled,
  kMetadumpDisabled,
  kKeyDumpDisabled,
  kCachedumpDisabled,
  kMetadumpInPipeline,
  kKeyDumpInPipeline,
  kUnknownStats,
  kMemoryLimitUnavailable,
  kNothingToReload,
  kReloadFailed,
  kLoginFailed,
  kTooManyLogins,
  kDenied,
  kDelayedFlushDenied,
  kNoMove,
  kNotDuringMove,
  kNotForMemcached,
  kNoAnswerFromMemcached,

  // And these from parsing one:
  kUnknownCommand,
  kBadFormat,
  kBadDataChunk,
  kBadExptime,
  kBadDelta,
  kBadMetaDelta,
  kBadMetaInitial,
  kBadToken,
  kBadBase64,
  kInvalidFlag,
  kDuplicateFlag,
  kInvalidOrDuplicateFlag,
  kTooManyFlags,
  kOpaqueTooLong,
  kBadStoreMode,
  kBadArithmeticMode,
  kBadShutdownMode,
  kMemoryLimitTooSmall,
  kMemoryLimitInBytes,
  kBadCachedumpLine,
  kBadCachedumpClass,
  kBadDumpClass,
  kBadDetailLine,
  kBadPrefixLine,
  kBadMoveLine,
  kUnauthenticated,
  kBadLoginToken,
  kBadLoginTerminator,
  kLoginTokenTooLong,
};

[[nodiscard]] constexpr bool is_error(Status status) { return status > Status::kExists; }

}  // namespace cuckood::protocol
