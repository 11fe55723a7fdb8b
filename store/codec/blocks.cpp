#include "store/codec/blocks.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace cuckood::store {

std::string_view BlockExpander::take_some(std::size_t most) {
  if (unread_.empty()) unread_ = pages_.done() ? std::exchange(tail_, {}) : pages_.next();
  const std::string_view some = unread_.substr(0, most);
  unread_.remove_prefix(some.size());
  return some;
}

SplitBytes BlockExpander::take(std::size_t size) {
  const std::string_view first = take_some(size);
  const SplitBytes taken{first, take_some(size - first.size())};
  if (taken.size() != size) throw Undecodable{};
  return taken;
}

char* BlockExpander::expand_next(char* out) {
  const std::size_t size = std::min(plain_bytes_left_, kPageBytes);
  plain_bytes_left_ -= size;
  std::array<char, sizeof(BlockLength)> length_bytes{};
  take(length_bytes.size()).copy_to(length_bytes.data());
  const auto length = std::bit_cast<BlockLength>(length_bytes);
  if (length == 0) return take(size).copy_to(out);
  dictionaries_.expand(take(length), kNoDictionary, {out, size});
  return out + size;
}

}  // namespace cuckood::store
