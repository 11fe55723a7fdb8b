#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <stdexcept>
#include <string_view>

// The bytes of a snapshot, which docs/warm-restart.md describes. Files of every version must load
// in every later release, so a change here needs a new version and a reader for the old one.

namespace cuckood::store::snapshot {

static_assert(std::endian::native == std::endian::little, "these structs are written as they lie");

inline constexpr std::string_view kMagic = "cuckood snap";
inline constexpr std::uint32_t kExtendedVersion = 2;  // The first with compression and a disk.
// Written only if it is needed, for a DeletedPrefix that is a KeySet.
inline constexpr std::uint32_t kNewestVersion = 3;
inline constexpr std::size_t kMaxBlockBytes = 256 * 1024;

// What is wrong with a snapshot, as words that follow its name.
class Unusable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct [[gnu::packed]] Deadline {
  enum class Kind : std::uint8_t { kNever, kMillisecondsAfterSaving, kUnixSeconds };

  Kind kind = Kind::kNever;
  std::int64_t time = 0;
};

struct [[gnu::packed]] Header {
  std::int64_t saved_at_unix_ms = 0;
  std::uint64_t highest_cas = 0;  // Of all that the server gave out, even for items now gone.
  Deadline flush;                 // Of a delayed flush_all.
};
static_assert(sizeof(Header) == 25);

// In version 2 these follow the Header, each with its bytes, up to one whose id is 0.
struct [[gnu::packed]] DictionaryHead {
  // As the size of that last one. Then come a ClosedDisk, DeletedPrefixes up to one whose size is
  // 0, and DiskEntries up to one of zeroes.
  static constexpr std::uint32_t kDiskFollows = 2;

  std::uint8_t id = 0;
  std::uint32_t size = 0;
};
static_assert(sizeof(DictionaryHead) == 5);

// What a later run needs of a disk, besides its index.
struct [[gnu::packed]] ClosedDisk {
  std::uint64_t token;
  std::uint64_t seed;
  std::uint64_t head;
  std::uint64_t time;
};
static_assert(sizeof(ClosedDisk) == 32);

using DiskEntry = std::array<char, 12>;  // Only the tier knows what is in it.

// Followed by the prefix. Records with it that lie before the position are dead.
struct [[gnu::packed]] DeletedPrefix {
  // As the size, in version 3. Then come 32 bits for the real size, and an encoded KeySet.
  static constexpr std::uint8_t kKeySet = 255;

  std::uint8_t size = 0;
  std::uint64_t position = 0;
};
static_assert(sizeof(DeletedPrefix) == 9);

// In version 2 this follows each Group.
using SavedBytes = std::uint64_t;  // What compression took off the Group's bytes.

// Followed by that many Records, oldest first. The most useful group comes first.
struct [[gnu::packed]] Group {
  std::uint64_t items = 0;
  std::uint64_t bytes = 0;     // Of keys and values.
  std::uint8_t is_proven = 0;  // They have been read, or have earned the main queue.
};
static_assert(sizeof(Group) == 17);

// Followed by the key and the value. If kCompressed is set, which needs version 2, the 32 bits of
// an Encoding come first, and the value and its size are as they are stored.
struct [[gnu::packed]] Record {
  static constexpr std::uint8_t kFrequencyMask = 3;
  static constexpr std::uint8_t kFetched = 4;
  static constexpr std::uint8_t kStale = 8;
  static constexpr std::uint8_t kCompressed = 16;

  std::uint8_t key_size = 0;
  std::uint8_t marks = 0;
  std::uint32_t value_size = 0;
  std::uint32_t flags = 0;
  std::uint64_t cas = 0;
  Deadline expiry;
};
static_assert(sizeof(Record) == 27);

}  // namespace cuckood::store::snapshot
