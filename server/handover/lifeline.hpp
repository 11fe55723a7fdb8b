#pragma once

#include <atomic>
#include <cstdint>

#include "server/os/descriptor.hpp"

namespace cuckood::server {

// A link on which next to nothing is said, so that each server can know when the other has gone.
//
// With nothing unread, the kernel of a process that ends closes the link in good order, which no
// timeout or firewall does. And a server says its word before it acts, so the other cannot see that
// end without having heard the word. A live server never closes it without saying kStayAway. So no
// clock is needed to keep two servers from owning the same keys.
class Lifeline {
 public:
  enum Word : std::uint8_t {
    kItemsAreVoid = 1,  // The old server's items may have been deleted or replaced.
    kStayAway = 2,      // The end of this link does not mean that nobody owns the keys.
  };

  virtual ~Lifeline() = default;

  // Thread-safe.
  void say(Word word) {
    if ((said_.fetch_or(word) & word) == 0) send(word);
  }
  // For a server that has stopped for good, and wants the other to go on in its place.
  void step_down() { said_ = kItemsAreVoid | kStayAway; }

  // The rest are for one thread.
  void listen() {
    for (Event event = kNothing; end_ == kNothing && (event = receive()) != kNothing;) {
      event < kClosed ? void(heard_ |= event) : void(end_ = event);
    }
  }
  [[nodiscard]] bool has_heard(Word word) const { return (heard_ & word) != 0; }
  [[nodiscard]] bool has_ended() const { return end_ != kNothing; }
  [[nodiscard]] bool proves_other_has_gone() const {
    return end_ == kClosed && !has_heard(kStayAway);
  }

 protected:
  // A word, or one of these.
  using Event = int;
  static constexpr Event kNothing = 0, kClosed = 256, kBroken = 257;

  virtual void send(Word word) = 0;
  [[nodiscard]] virtual Event receive() = 0;

 private:
  std::atomic<std::uint8_t> said_{0};
  int heard_ = 0;
  Event end_ = kNothing;
};

class SocketLifeline final : public Lifeline {
 public:
  enum class Path : std::uint8_t {
    kOneHost,
    kDirect,
    kThroughProxy,  // Which may close it in good order while both servers live.
  };

  SocketLifeline(Descriptor socket, Path path) : socket_{std::move(socket)}, path_{path} {}
  ~SocketLifeline() override { say(kStayAway); }

  [[nodiscard]] int socket() const { return socket_.get(); }

 private:
  void send(Word word) override;
  Event receive() override;

  const Descriptor socket_;
  const Path path_;
};

}  // namespace cuckood::server
