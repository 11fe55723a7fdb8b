#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "store/base/expiry.hpp"
#include "store/base/key.hpp"
#include "store/codec/codec.hpp"
#include "store/memory/page.hpp"

namespace cuckood::store {

// An item as it lies in a page, at any alignment:
//
//     header | client flags, unless 0 | chain, if any | encoding, if compressed | key | tail
//
// The stored bytes are the chain's whole pages followed by the tail, which is shorter than a page.
// Only the tail may run on into another page.
struct [[gnu::packed]] Item {
  static constexpr std::uint8_t kMaxFrequency = 3;

  // Those that its header says it has lie before the key.
  struct Fields {
    std::uint32_t flags = 0;
    PageId chain = kNoPage;
    Encoding encoding;
  };

  std::uint64_t cas = 0;
  Expiry expiry = Expiry::never();
  Tick accessed_at : 31 = 0;
  bool is_compressed : 1 = false;
  std::uint16_t tail_size : 15 = 0;
  bool rewritten : 1 = false;  // It is younger than its place in its queue says.
  std::uint8_t key_size = 0;
  std::uint8_t frequency : 2 = 0;  // Reads since it last came up for eviction.
  bool fetched : 1 = false;        // Read since it was stored.
  bool stale : 1 = false;
  bool claimed : 1 = false;  // A client has been told to recompute it.
  bool dead : 1 = false;     // No longer in the index.
  bool has_flags : 1 = false;
  bool has_chain : 1 = false;

  [[nodiscard]] std::size_t key_offset() const {
    return sizeof(Item) + kFieldBytes * (std::size_t{has_flags} + std::size_t{has_chain} +
                                         std::size_t{is_compressed});
  }
  [[nodiscard]] std::size_t tail_offset() const { return key_offset() + key_size; }
  // Its bytes in pages of items, so not counting the chain.
  [[nodiscard]] std::size_t size() const { return tail_offset() + tail_size; }

  [[nodiscard]] std::string_view key() const { return {bytes() + key_offset(), key_size}; }
  [[nodiscard]] std::uint32_t flags() const { return has_flags ? field(0) : 0; }
  [[nodiscard]] PageId chain() const { return has_chain ? field(has_flags ? 1 : 0) : kNoPage; }
  [[nodiscard]] Encoding encoding() const {
    return Encoding{is_compressed ? field(std::size_t{has_flags} + std::size_t{has_chain}) : 0};
  }
  [[nodiscard]] Fields fields() const { return {flags(), chain(), encoding()}; }
  [[nodiscard]] bool is_small_and_plain() const {
    return !is_compressed && !has_chain && tail_size >= kLeastBytesToCompress;
  }

  void set_accessed_at(Tick tick) { accessed_at = tick & INT32_MAX; }
  // Makes the header fit those fields, and a tail of that size.
  void describe(const Fields& described, std::size_t tail_bytes) {
    tail_size = tail_bytes % kPageBytes;
    has_flags = described.flags != 0;
    has_chain = described.chain != kNoPage;
    is_compressed = described.encoding.is_compressed();
  }

  // Fills in what lies between the header and the tail.
  void write_fields(const Fields& written, std::string_view key_text) {
    char* after_header = reinterpret_cast<char*>(this) + sizeof(Item);
    if (has_flags) after_header = put(after_header, &written.flags, kFieldBytes);
    if (has_chain) after_header = put(after_header, &written.chain, kFieldBytes);
    if (is_compressed) after_header = put(after_header, &written.encoding, kFieldBytes);
    put(after_header, key_text.data(), key_text.size());
  }

 private:
  static constexpr std::size_t kFieldBytes = 4;

  [[nodiscard]] const char* bytes() const { return reinterpret_cast<const char*>(this); }
  [[nodiscard]] std::uint32_t field(std::size_t position) const {
    std::uint32_t value = 0;
    std::memcpy(&value, bytes() + sizeof(Item) + position * kFieldBytes, kFieldBytes);
    return value;
  }
  static char* put(char* to, const void* from, std::size_t size) {
    return static_cast<char*>(mempcpy(to, from, size));
  }
};
static_assert(sizeof(Item) == 20, "every byte of header is paid for by every item");

// An empty item that only says that a client is making the value. A claim does not outlast a
// restart, and without it the item would pass for an empty value.
[[nodiscard]] constexpr bool is_placeholder(bool claimed, bool stale, std::size_t value_size) {
  return claimed && !stale && value_size == 0;
}

// What is prefetched of an item whose size is not known yet.
inline constexpr std::size_t kTypicalItemLines = 3;

// The last of them may start with no more than its header and key in the page.
inline constexpr std::size_t kMaxItemsPerPage = kPageBytes / (sizeof(Item) + 1) + 1;

// Valid while the shard's lock is held and the item is unchanged.
using Tail = SplitBytes;

}  // namespace cuckood::store
