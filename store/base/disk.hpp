#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace cuckood::store {

// Where the flash tier keeps items. Thread-safe, and no call throws.
class Disk {
 public:
  // Offsets, sizes and addresses in memory are multiples of this.
  static constexpr std::size_t kBlockBytes = 4096;

  virtual ~Disk() = default;

  [[nodiscard]] virtual std::uint64_t size() const = 0;
  // These return false if they did not move all of it.
  [[nodiscard]] virtual bool read(std::uint64_t offset, std::span<char> into) = 0;
  [[nodiscard]] virtual bool write(std::uint64_t offset, std::span<const char> bytes) = 0;

  // Makes all writes durable and marks the disk with a token, after which it is not used. Only
  // the next to open the disk finds that mark, so it proves that nothing came in between.
  [[nodiscard]] virtual bool seal(std::uint64_t token) = 0;
  [[nodiscard]] virtual bool was_sealed_with(std::uint64_t token) const = 0;

  // For the operator, as words that follow the disk's name. A warning may be left out if there are
  // many.
  enum class Gravity : std::uint8_t { kWarning, kError };
  virtual void report(Gravity gravity, std::string_view trouble) = 0;
};

struct FlashConfig {
  static constexpr unsigned kFingerprintBits = 37;

  std::size_t write_buffer_bytes = 0;  // 0 lets the store choose.
  std::size_t largest_item_bytes = 1 << 20;
  std::size_t reader_threads = 4;
  std::size_t least_item_bytes = 0;              // Only larger items go to disk.
  unsigned fingerprint_bits = kFingerprintBits;  // Tests use fewer, to make keys collide.
};

// Those that are in force.
struct DiskSizes {
  std::size_t least_item_bytes;
  std::size_t write_buffer_bytes;
  std::size_t most_index_bytes;
  std::size_t most_items;
};

}  // namespace cuckood::store
