#pragma once

#include <array>
#include <string_view>

#include "protocol/listing.hpp"
#include "protocol/reply.hpp"
#include "store/store.hpp"

namespace cuckood::server {

// The replies of one turn, to be sent in one write. Small values are copied in. A large one is
// held where it lies, and ends the turn.
class Output {
 public:
  Output() { clear(); }

  // While this is false there is room for one more reply, or for kSpareBytes of anything else.
  [[nodiscard]] bool is_full() const { return size() >= full_bytes_ || !shared_.empty(); }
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
                        store::ItemView item) {
    end_ = protocol::write_head(end_, command, result);
    shared_position_ = size();
    shared_ = item.read_value(end_);
    end_ = protocol::write_foot(end_, command, result);
  }

  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] std::string_view bytes() const { return {buffer_.data(), size()}; }
  // The shared bytes go after this many of the others.
  [[nodiscard]] std::size_t shared_position() const { return shared_position_; }
  [[nodiscard]] store::SharedBytes& shared() { return shared_; }

  void clear() {
    end_ = buffer_.data();
    shared_ = {};
  }

 private:
  static constexpr std::size_t kFullBytes = 128 * 1024;
  static constexpr std::size_t kFrugalBytes = 4 * 1024;

  [[nodiscard]] std::size_t size() const { return end_ - buffer_.data(); }

  char* end_ = nullptr;
  std::size_t full_bytes_ = kFullBytes;
  store::SharedBytes shared_;
  std::size_t shared_position_ = 0;
  std::array<char, kFullBytes + kSpareBytes> buffer_;
};

}  // namespace cuckood::server
