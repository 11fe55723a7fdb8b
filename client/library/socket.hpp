#pragma once

#include <chrono>
#include <utility>

#include "client/library/address.hpp"
#include "client/library/queue.hpp"
#include "client/library/reply.hpp"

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
  Socket(const Address& address, Clock::time_point deadline);

  [[nodiscard]] int descriptor() const { return descriptor_.get(); }

  // These two move what the kernel will take or give at once, which may be nothing.
  void send_some(Bytes& output);
  void receive_some(Bytes& input);

  // Sends `output` while it waits for one reply, which it consumes from `input`. Doing both at once
  // lets a pipeline exceed the kernel's buffers. The reply lasts until `input` is added to.
  Reply await_reply(Bytes& output, Bytes& input, ReplyParser parse, Clock::time_point deadline);

  // Whether the server has closed this idle connection, or sent something that nobody asked for.
  [[nodiscard]] bool spoiled() const;

 private:
  Descriptor descriptor_;
};

}  // namespace cuckood::client
