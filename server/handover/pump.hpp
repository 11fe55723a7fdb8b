#pragma once

#include <chrono>
#include <functional>
#include <thread>

#include "server/os/descriptor.hpp"

namespace cuckood::server {

// Calls a step whenever one of its sockets has changed, it has been woken, or some time has passed.
class Pump {
 public:
  // It returns how long may pass before the next. kLongestWait is well within a tick.
  using Step = std::function<std::chrono::milliseconds()>;
  static constexpr std::chrono::milliseconds kLongestWait{100};
  using NoteReady = std::function<void(std::uint32_t tag)>;

  // Throws std::system_error.
  Pump();

  // Until the socket is closed. It is an event only when it becomes ready, not while it stays so.
  void watch(int socket, std::uint32_t tag = 0);
  // Thread-safe.
  void wake() const;
  void wait(std::chrono::milliseconds longest, const NoteReady& note_ready = nullptr) const;
  // The thread must end before the pump does.
  [[nodiscard]] std::jthread run(const char* name, Step step, NoteReady note_ready = nullptr) const;

 private:
  Descriptor events_;
  Descriptor wakeups_;
};

}  // namespace cuckood::server
