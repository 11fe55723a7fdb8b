#pragma once

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "store/base/disk.hpp"

namespace cuckood::store {

// A disk that fails in the way that a test chooses.
class MemoryDisk final : public Disk {
 public:
  enum class Fault : std::uint8_t { kNone, kError, kHalfDone, kFlippedBits, kSilentlyNothing };

  explicit MemoryDisk(std::size_t size) : bytes_(size, '\0') {}

  [[nodiscard]] std::uint64_t size() const override { return bytes_.size(); }
  bool read(std::uint64_t offset, std::span<char> into) override {
    const std::scoped_lock lock{mutex_};
    ++reads;
    return copy(&bytes_[offset], into.data(), into.size(), read_fault);
  }
  bool write(std::uint64_t offset, std::span<const char> bytes) override {
    const std::scoped_lock lock{mutex_};
    bytes_written += bytes.size();
    return copy(bytes.data(), &bytes_[offset], bytes.size(), write_fault);
  }
  bool seal(std::uint64_t token) override { return seal_ = token, true; }
  [[nodiscard]] bool was_sealed_with(std::uint64_t token) const override { return found_ == token; }
  void report(Gravity /*gravity*/, std::string_view /*trouble*/) override { ++reports; }

  // As a new server does.
  void open() { found_ = std::exchange(seal_, std::nullopt); }

  std::atomic<Fault> read_fault = Fault::kNone;
  std::atomic<Fault> write_fault = Fault::kNone;
  std::atomic<std::size_t> reads = 0;
  std::atomic<std::size_t> bytes_written = 0;
  std::atomic<std::size_t> reports = 0;

 private:
  static bool copy(const char* from, char* to, std::size_t size, Fault fault) {
    if (fault == Fault::kError || fault == Fault::kSilentlyNothing) return fault != Fault::kError;
    std::copy_n(from, fault == Fault::kHalfDone ? size / 2 : size, to);
    for (std::size_t at = 0; fault == Fault::kFlippedBits && at < size; at += 701) to[at] ^= 4;
    return fault != Fault::kHalfDone;
  }

  std::mutex mutex_;
  std::string bytes_;
  std::optional<std::uint64_t> seal_;
  std::optional<std::uint64_t> found_;
};

}  // namespace cuckood::store
