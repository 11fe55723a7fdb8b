#pragma once

#include <cstring>
#include <optional>

#include "store/base/key.hpp"
#include "store/codec/encoding.hpp"
#include "store/flash/entry.hpp"
#include "store/item/item.hpp"
#include "store/memory/chain.hpp"

namespace cuckood::store {

// An item in the log is this, then its key, and then its value. Files hold these as they lie.
//
// The head's checksum is seeded with a secret and the record's position. So bytes from an earlier
// lap, an earlier run or the inside of a value never pass for a record.
struct [[gnu::packed]] RecordHead {
  static constexpr std::uint8_t kStale = 1;
  static constexpr std::uint8_t kClaimed = 2;
  static constexpr std::uint8_t kExpiresAfter = 4;  // Then `expiry` is a FlashTime.
  static constexpr std::uint8_t kExpiresOn = 8;     // Then it is Unix time.

  std::uint32_t head_checksum = 0;  // Of the rest of this, and the key.
  std::uint32_t value_checksum = 0;
  std::uint64_t cas = 0;
  std::uint32_t expiry = 0;
  std::uint32_t accessed_at = 0;  // A FlashTime.
  std::uint32_t flags = 0;
  std::uint32_t stored_size = 0;
  std::uint32_t encoding_bits = 0;  // Only a value in blocks stays compressed.
  std::uint8_t key_size = 0;
  std::uint8_t marks = 0;

  [[nodiscard]] std::size_t value_offset() const { return sizeof(RecordHead) + key_size; }
  [[nodiscard]] std::size_t value_size() const {
    return encoding_bits != 0 ? Encoding{encoding_bits}.plain_size() : stored_size;
  }

  // For a record of an earlier run, whose client has gone.
  void cancel_claim() {
    if (is_placeholder((marks & kClaimed) != 0, (marks & kStale) != 0, stored_size)) {
      marks = kExpiresAfter;
      expiry = 0;
    }
    marks &= static_cast<std::uint8_t>(~kClaimed);
  }
  [[nodiscard]] std::uint32_t checksum_with(std::string_view key, std::uint64_t seed) const {
    const std::string_view all{reinterpret_cast<const char*>(this), sizeof(RecordHead)};
    return static_cast<std::uint32_t>(
        hash_of(key, hash_of(all.substr(sizeof head_checksum), seed)));
  }
};
static_assert(sizeof(RecordHead) == 38);

// A value's checksum runs through each page's worth of it in turn.
[[nodiscard]] inline std::uint32_t checksum_of(const Chain& chain, std::string_view tail,
                                               std::uint64_t sum) {
  chain.for_each_piece([&](std::string_view page) { return sum = hash_of(page, sum), true; });
  return static_cast<std::uint32_t>(tail.empty() ? sum : hash_of(tail, sum));
}

// The start of a record that has been read and found sound.
struct RecordStart {
  static constexpr std::size_t kMostBytes = sizeof(RecordHead) + kMaxKeyBytes;  // Before the value.

  RecordHead head;
  std::string_view key;
  std::string_view rest;  // What else was read. It may end before the value does, or after.

  [[nodiscard]] static std::optional<RecordStart> parse(std::string_view bytes,
                                                        std::uint64_t seed) {
    RecordHead head;
    if (bytes.size() < sizeof head) return std::nullopt;
    std::memcpy(&head, bytes.data(), sizeof head);
    if (bytes.size() < head.value_offset()) return std::nullopt;
    const std::string_view key = bytes.substr(sizeof head, head.key_size);
    if (head.checksum_with(key, seed) != head.head_checksum) return std::nullopt;
    return RecordStart{head, key, bytes.substr(head.value_offset())};
  }
};

}  // namespace cuckood::store
