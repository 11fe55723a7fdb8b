#pragma once

#include <functional>
#include <span>
#include <string>

#include "store/snapshot/format.hpp"

// A stream of bytes, stored as checksummed blocks behind the magic word and the version. Each
// checksum is seeded with the one before, so blocks cannot be dropped, repeated or swapped.

namespace cuckood::store::snapshot {

// Takes all of the bytes, or throws.
using Sink = std::function<void(std::string_view)>;
// Fills the buffer and returns its size, or less at the end of the input.
using Source = std::function<std::size_t(std::span<char>)>;

class BlockWriter {
 public:
  BlockWriter(Sink sink, std::uint32_t version);

  void write(std::string_view bytes);
  template <class Plain>
  void write_plain(const Plain& plain) {
    write({reinterpret_cast<const char*>(&plain), sizeof plain});
  }
  // Without this the stream reads as cut short.
  void finish();

 private:
  void send_block();

  const Sink sink_;
  std::string block_;  // Room for the size, then the bytes so far.
  std::uint64_t checksum_ = 0;
};

// Gives out only bytes whose checksum it has checked. Everything throws Unusable.
class BlockReader {
 public:
  explicit BlockReader(Source source);

  [[nodiscard]] std::uint32_t version() const { return version_; }
  // At least one byte, unless `most` is 0. Valid until the next call.
  [[nodiscard]] std::string_view read_some(std::size_t most);
  void read(std::span<char> into);
  template <class Plain>
  [[nodiscard]] Plain read_plain() {
    Plain plain;
    read({reinterpret_cast<char*>(&plain), sizeof plain});
    return plain;
  }
  [[nodiscard]] bool at_end();

 private:
  void take(void* into, std::size_t size) const;
  void next_block();

  const Source source_;
  std::uint32_t version_ = 0;
  std::string block_;
  std::string_view unread_;
  std::uint64_t checksum_ = 0;
  bool has_ended_ = false;
};

}  // namespace cuckood::store::snapshot
