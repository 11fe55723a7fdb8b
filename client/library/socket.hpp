#pragma once

#include <chrono>
#include <utility>

#include "client/library/address.hpp"
#include "client/library/queue.hpp"
#include "client/library/reply.hpp"
#include "client/library/tls.hpp"

namespace cuckood::client {

using Clock = std::chrono::steady_clock;

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_{number} {}
  Descriptor(Descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

// A connected stream socket that never blocks past a deadline. Everything here throws Failure.
class Socket {
 public:
  // It speaks TLS unless `tls` is null. The context need not outlive it.
  Socket(const Address& address, const TlsContext* tls, Clock::time_point deadline);

  [[nodiscard]] int descriptor() const { return descriptor_.get(); }

  // These two move what the kernel will take or give at once, which may be nothing.
  void send_some(Bytes& output);
  void receive_some(Bytes& input);
  // Whether send_some() has more to do. With TLS, that can be so after `output` has emptied.
  [[nodiscard]] bool has_unsent(const Bytes& output) const {
    return !output.empty() || (tls_ && !tls_->outgoing.empty());
  }

  // Sends `output` while it waits for one reply, which it consumes from `input`. Doing both at once
  // lets a pipeline exceed the kernel's buffers. The reply lasts until `input` is added to.
  Reply await_reply(Bytes& output, Bytes& input, ReplyParser parse, Clock::time_point deadline);

  // Whether the server has closed this idle connection, or sent something that nobody asked for.
  [[nodiscard]] bool spoiled() const;

 private:
  void shake_hands(Clock::time_point deadline);

  Descriptor descriptor_;
  std::unique_ptr<TlsChannel> tls_;
};

}  // namespace cuckood::client
