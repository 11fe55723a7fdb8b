#pragma once

#include <bit>
#include <cstdint>

#include "store/base/clock.hpp"
#include "store/base/disk.hpp"

namespace cuckood::store {

using Fingerprint = std::uint64_t;

// Ticks on a clock that goes on across warm restarts.
using FlashTime = std::uint64_t;

// All that RAM knows of an item on disk. All zeroes is none. Snapshots hold these as they lie.
struct [[gnu::packed]] FlashEntry {
  static constexpr unsigned kPlaceBits = 36;
  static constexpr std::uint64_t kPlaceMask = (std::uint64_t{1} << kPlaceBits) - 1;
  static constexpr Fingerprint kFingerprintMask =
      (Fingerprint{1} << FlashConfig::kFingerprintBits) - 1;

  std::uint64_t fingerprint : FlashConfig::kFingerprintBits = 0;
  std::uint64_t size_code : 9 = 0;
  std::uint64_t expiry_scale : 4 = kNeverScale;
  std::uint64_t expiry_count : 8 = 0;
  std::uint64_t is_in_ram : 1 = 0;  // An identical copy is.
  std::uint64_t fetched : 1 = 0;
  std::uint64_t place_high : 4 = 0;
  std::uint32_t place_low = 0;

  [[nodiscard]] bool is_used() const { return size_code != 0; }

  // The low bits of its position in the log, in the log's units.
  [[nodiscard]] std::uint64_t place() const { return std::uint64_t{place_high} << 32 | place_low; }
  void set_place(std::uint64_t units) {
    place_high = units >> 32 & 15;
    place_low = static_cast<std::uint32_t>(units);
  }

  // Five significant bits, rounded up. It must be at least 32.
  [[nodiscard]] std::size_t rough_size() const {
    return std::size_t{16U + size_code % 16U} << size_code / 16U;
  }
  void set_size(std::size_t bytes) {
    const std::size_t shift = std::bit_width(bytes) - 5;
    size_code = (shift * 16 + ((bytes - 1) >> shift) + 1 - 16) & 511;
  }

  // The time is a count, modulo 256, of units of 4^scale ticks. It is never early. Long after it
  // has passed it may seem not to have, which only costs a read.
  [[nodiscard]] bool has_expired(FlashTime now) const {
    return expiry_scale != kNeverScale &&
           (expiry_count - (now >> 2 * expiry_scale) - 1) % 256 >= 128;
  }
  void set_expiry(FlashTime due, FlashTime now) {
    // Not 128, since another thread's time may be a little behind.
    constexpr FlashTime kMostUnits = 120;
    for (unsigned scale = 0; scale < kNeverScale; ++scale) {
      const FlashTime count = ((due - 1) >> 2 * scale) + 1;
      if (count - (now >> 2 * scale) > kMostUnits) continue;
      expiry_scale = scale & 15;
      expiry_count = count & 255;
      return;
    }
  }

 private:
  static constexpr unsigned kNeverScale = 15;
};
static_assert(sizeof(FlashEntry) == 12);

// The log at one moment, by which entries are judged.
struct FlashWindow {
  std::uint64_t head = 0;    // In the log's units,
  std::uint64_t length = 0;  // and so is this.
  FlashTime now = 0;

  [[nodiscard]] std::uint64_t age_of(const FlashEntry& entry) const {
    return (head - entry.place()) & FlashEntry::kPlaceMask;
  }
  [[nodiscard]] bool is_overwritten(const FlashEntry& entry) const {
    return age_of(entry) > length;
  }
  [[nodiscard]] bool is_endangered(const FlashEntry& entry) const {
    return age_of(entry) > length / 5 * 4;
  }
  [[nodiscard]] bool is_dead(const FlashEntry& entry) const {
    return is_overwritten(entry) || entry.has_expired(now);
  }
};

}  // namespace cuckood::store
