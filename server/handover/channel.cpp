#include "server/handover/channel.hpp"

#include <cstring>

namespace cuckood::server {
namespace {

constexpr std::uint8_t kPing = 0;
constexpr std::size_t kBytesPerRead = 96 * 1024;

}  // namespace

bool Channel::receive() {
  if (has_ended_) return false;
  const std::size_t held = unread_.size();
  if (held != 0) std::memmove(in_.data(), unread_.data(), held);
  if (in_.size() < held + kBytesPerRead) in_.resize(held + kBytesPerRead);
  iovec room{in_.data() + held, kBytesPerRead};
  const auto [bytes, is_over] = transport_->read({&room, 1});
  unread_ = {in_.data(), held + bytes};
  has_ended_ = is_over;
  if (bytes != 0) silent_ticks_ = 0;
  return bytes != 0;
}

std::optional<Frame> Channel::next() {
  std::optional<Frame> frame;
  do {
    frame = Frame::take_from(unread_);
  } while (frame && frame->kind<std::uint8_t>() == kPing);
  return frame;
}

// If writing fails, what the other side said last is still to be read.
bool Channel::send() {
  if (out.empty()) return false;
  iovec bytes{out.data(), out.size()};
  const auto [sent, is_over] = transport_->write({&bytes, 1});
  out.erase(0, is_over ? out.size() : sent);
  return sent != 0;
}

void Channel::keep_alive(store::Tick tick) {
  if (std::exchange(tick_, tick) == tick) return;
  ++silent_ticks_;
  if (out.empty()) write_frame(out, kPing);
}

}  // namespace cuckood::server
