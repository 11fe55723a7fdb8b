#pragma once

#include "store/codec/dictionaries.hpp"
#include "store/memory/chain.hpp"

namespace cuckood::store {

// A large value is compressed a page at a time, so that it can be expanded in short steps and with
// no buffer of its size. Each block is stored as this length and that many bytes. After a length of
// 0, the block follows as it is.
using BlockLength = std::uint16_t;

// Reads such a value. It borrows the stored bytes: a chain and then a tail.
class BlockExpander {
 public:
  BlockExpander(const Dictionaries& dictionaries, const Chain& chain, std::string_view tail,
                std::size_t plain_size)
      : dictionaries_{dictionaries}, pages_{chain}, tail_{tail}, plain_bytes_left_{plain_size} {}

  [[nodiscard]] bool done() const { return plain_bytes_left_ == 0; }
  // Writes at most kPageBytes, and returns their end. Throws Undecodable.
  [[nodiscard]] char* expand_next(char* out);

  // Calls visit(std::string_view) with each block that is left.
  template <class Visit>
  void for_each_block(Visit visit) {
    for (std::array<char, kPageBytes> block; !done();) {
      visit(std::string_view{block.data(), expand_next(block.data())});
    }
  }

 private:
  [[nodiscard]] SplitBytes take(std::size_t size);
  [[nodiscard]] std::string_view take_some(std::size_t most);

  const Dictionaries& dictionaries_;
  Chain::Reader pages_;
  std::string_view tail_;
  std::string_view unread_;  // Of a page, or of the tail.
  std::size_t plain_bytes_left_;
};

}  // namespace cuckood::store
