#pragma once

#include <algorithm>
#include <cstdint>

namespace cuckood::server {

// Decides whether a connection should wait for its next request, or just look for it once the
// others have had their turns.
//
// Each wait costs Asio a system call, about 7% of an unpipelined request. On a busy worker the next
// request has usually come by then, and the call is saved. On an idle one looking is wasted, so it
// is tried ever more rarely.
class PollBackoff {
 public:
  void note_read(bool found_input) {
    if (should_poll_) {
      backoff_ = found_input ? 1 : std::min<std::uint8_t>(2 * backoff_, kMostWaits);
      waits_left_ = found_input ? 0 : backoff_;
    } else if (waits_left_ != 0) {
      --waits_left_;
    }
    should_poll_ = found_input && waits_left_ == 0;
  }

  [[nodiscard]] bool should_poll() const { return should_poll_; }

 private:
  static constexpr std::uint8_t kMostWaits = 64;

  bool should_poll_ = false;
  std::uint8_t backoff_ = 1;
  std::uint8_t waits_left_ = 0;
};

}  // namespace cuckood::server
