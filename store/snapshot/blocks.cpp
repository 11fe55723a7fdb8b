#include "store/snapshot/blocks.hpp"

#include <array>
#include <cstring>

#include "store/base/key.hpp"

namespace cuckood::store::snapshot {
namespace {

using BlockSize = std::uint32_t;

template <class Number>
std::string_view bytes_of(const Number& number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

}  // namespace

BlockWriter::BlockWriter(Sink sink, std::uint32_t version)
    : sink_{std::move(sink)}, block_(sizeof(BlockSize), '\0') {
  sink_(std::string{kMagic}.append(bytes_of(version)));
}

void BlockWriter::write(std::string_view bytes) {
  constexpr std::size_t kFull = sizeof(BlockSize) + kMaxBlockBytes;
  while (!bytes.empty()) {
    if (block_.size() == kFull) send_block();
    const std::string_view part = bytes.substr(0, kFull - block_.size());
    block_ += part;
    bytes.remove_prefix(part.size());
  }
}

void BlockWriter::send_block() {
  const std::string_view contents = std::string_view{block_}.substr(sizeof(BlockSize));
  const auto size = static_cast<BlockSize>(contents.size());
  checksum_ = XXH3_64bits_withSeed(contents.data(), size, checksum_);
  std::memcpy(block_.data(), &size, sizeof size);
  sink_(block_ += bytes_of(checksum_));
  block_.resize(sizeof size);
}

void BlockWriter::finish() {
  if (block_.size() != sizeof(BlockSize)) send_block();
  send_block();  // An empty one marks the end.
}

BlockReader::BlockReader(Source source) : source_{std::move(source)} {
  std::array<char, kMagic.size()> magic;
  const std::size_t size = source_(magic);
  if (size == 0) throw Unusable{"is empty"};
  if (!kMagic.starts_with({magic.data(), size})) throw Unusable{"is not a snapshot of cuckood's"};
  take(&version_, sizeof version_);
  if (version_ == 0) throw Unusable{"is damaged"};
  if (version_ > kNewestVersion) {
    throw Unusable{"is of version " + std::to_string(version_) + ", so it needs a newer cuckood"};
  }
}

void BlockReader::take(void* into, std::size_t size) const {
  if (source_({static_cast<char*>(into), size}) != size) throw Unusable{"is cut short"};
}

void BlockReader::next_block() {
  BlockSize size = 0;
  take(&size, sizeof size);
  if (size > kMaxBlockBytes) throw Unusable{"is damaged"};
  block_.resize(size);
  take(block_.data(), size);
  std::uint64_t stated = 0;
  take(&stated, sizeof stated);
  checksum_ = XXH3_64bits_withSeed(block_.data(), size, checksum_);
  if (stated != checksum_) throw Unusable{"is damaged"};
  unread_ = block_;
  has_ended_ = size == 0;
  if (char more = 0; has_ended_ && source_({&more, 1}) != 0) {
    throw Unusable{"goes on past its end"};
  }
}

bool BlockReader::at_end() {
  if (unread_.empty() && !has_ended_) next_block();
  return has_ended_;
}

std::string_view BlockReader::read_some(std::size_t most) {
  if (most != 0 && at_end()) throw Unusable{"is damaged"};
  const std::string_view some = unread_.substr(0, most);
  unread_.remove_prefix(some.size());
  return some;
}

void BlockReader::read(std::span<char> into) {
  while (!into.empty()) into = into.subspan(read_some(into.size()).copy(into.data(), into.size()));
}

}  // namespace cuckood::store::snapshot
