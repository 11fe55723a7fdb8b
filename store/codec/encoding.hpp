#pragma once

#include <cstdint>

#include "store/base/sizes.hpp"

namespace cuckood::store {

using DictionaryId = std::uint8_t;
inline constexpr DictionaryId kNoDictionary = 0;
inline constexpr std::size_t kDictionaryIds = 256;

// Below this there is too little to gain.
inline constexpr std::size_t kLeastBytesToCompress = 32;

// How a value's stored bytes stand for it. Snapshots hold these bits, so they cannot change.
//
// A value shorter than a page is one zstd block, made with a dictionary. A longer one is in blocks
// of a page each, with no dictionary: see BlockExpander.
class Encoding {
 public:
  Encoding() = default;  // The value as it is.
  explicit Encoding(std::uint32_t bits) : bits_{bits} {}
  Encoding(std::size_t plain_size, DictionaryId dictionary)
      : bits_{static_cast<std::uint32_t>(plain_size) |
              (plain_size >= kPageBytes ? kInBlocks : std::uint32_t{dictionary} << kSizeBits)} {}

  [[nodiscard]] std::uint32_t bits() const { return bits_; }
  [[nodiscard]] bool is_compressed() const { return bits_ != 0; }
  [[nodiscard]] bool is_in_blocks() const { return (bits_ & kInBlocks) != 0; }
  [[nodiscard]] std::size_t plain_size() const {
    return is_in_blocks() ? bits_ & ~kInBlocks : bits_ % (1U << kSizeBits);
  }
  [[nodiscard]] DictionaryId dictionary() const {
    return is_in_blocks() ? kNoDictionary : static_cast<DictionaryId>(bits_ >> kSizeBits);
  }

 private:
  static constexpr std::uint32_t kInBlocks = 1U << 31;
  static constexpr unsigned kSizeBits = 15;
  static_assert(kPageBytes == 1U << kSizeBits);

  std::uint32_t bits_ = 0;
};

}  // namespace cuckood::store
