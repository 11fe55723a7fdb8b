#pragma once

#include <array>
#include <string_view>

#include "protocol/listing.hpp"
#include "protocol/reply.hpp"
#include "store/entry.hpp"

namespace cuckood::server {

// The replies of one turn, to be sent in one write. Small values are copied in. A large one is
// held where it lies, and ends the turn.
class Output {
 public:
  Output() { clear(); }

  // While this is false there is room for one more reply, or for kSpareBytes of anything else.
  [[nodiscard]] bool is_full() const { return size() >= full_bytes_ || !chain_.empty(); }
  static constexpr std::size_t kSpareBytes = store::kPageBytes + protocol::kMaxReplyFrameBytes;

  // A frugal turn ends after so little that a socket which is writable takes all of it.
  void set_frugal(bool frugal) { full_bytes_ = frugal ? kFrugalBytes : kFullBytes; }

  // For the protocol's writers: pass one end(), and give what it returns to extend_to().
  [[nodiscard]] char* end() const { return end_; }
  void extend_to(char* end) { end_ = end; }

  void reply(const protocol::Command& command, const protocol::Result& result) {
    end_ = protocol::write_foot(protocol::write_head(end_, command, result), command, result);
  }

  void reply_with_value(const protocol::Command& command, const protocol::Result& result,
                        const store::Entry& entry) {
    end_ = protocol::write_head(end_, command, result);
    if (entry.item().has_chain) {
      chain_ = entry.chain();
      chain_position_ = size();
    }
    const store::Tail tail = entry.tail();
    end_ += tail.first.copy(end_, tail.first.size());
    end_ += tail.second.copy(end_, tail.second.size());
    end_ = protocol::write_foot(end_, command, result);
  }

  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] std::string_view bytes() const { return {buffer_.data(), size()}; }
  // The chain's pages go after this many of the bytes.
  [[nodiscard]] std::size_t chain_position() const { return chain_position_; }
  [[nodiscard]] store::Chain& chain() { return chain_; }

  void clear() {
    end_ = buffer_.data();
    chain_ = {};
  }

 private:
  static constexpr std::size_t kFullBytes = 128 * 1024;
  static constexpr std::size_t kFrugalBytes = 4 * 1024;

  [[nodiscard]] std::size_t size() const { return end_ - buffer_.data(); }

  char* end_ = nullptr;
  std::size_t full_bytes_ = kFullBytes;
  store::Chain chain_;
  std::size_t chain_position_ = 0;
  std::array<char, kFullBytes + kSpareBytes> buffer_;
};

}  // namespace cuckood::server
