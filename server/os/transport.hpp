#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <span>

namespace cuckood::server {

// A connection's two streams of bytes. Nothing here blocks.
class Transport {
 public:
  struct Moved {
    std::size_t bytes = 0;  // 0 if it would block,
    bool is_over = false;   // or if this direction has ended or failed.
  };
  // With TLS, a readable socket is not always what a read is waiting for.
  enum class ReadNeeds { kReadableSocket, kWritableSocket, kNothing };

  virtual ~Transport() = default;

  // Both may change `pieces`. What a write does not take must start the next one.
  [[nodiscard]] virtual Moved read(std::span<iovec> pieces) = 0;
  [[nodiscard]] virtual Moved write(std::span<iovec> pieces) = 0;
  [[nodiscard]] virtual std::size_t unread_bytes() const = 0;
  // Of those written, how many have yet to reach the client.
  [[nodiscard]] virtual std::size_t undelivered_bytes() const = 0;
  // To be called before waiting for input. If input has come since the last write, no reply has
  // acknowledged it, and a client that uses Nagle's algorithm would hold the rest back for 40 ms.
  virtual void acknowledge_input() = 0;
  // Lets the kernel hold a whole large reply, which it otherwise takes in parts.
  virtual void allow_more_unsent() {}
  // What is read after this is good only for throwing away.
  virtual void end_writing() = 0;
  // Has closing throw away what is undelivered. The kernel would otherwise keep it for minutes.
  virtual void discard_on_closing() = 0;
  // For closing a connection that the client may still want. After an ordinary close, its next
  // write would seem to succeed, and a command with noreply would be lost without a sign.
  void make_later_writes_fail() {
    constexpr std::size_t kSurelySentBytes = 4096;
    if (undelivered_bytes() > kSurelySentBytes) return;
    end_writing();
    discard_on_closing();
  }
  // Once the client's input has ended, only sending it something shows whether it still listens.
  // probe() sends nothing that it will read, and a little later has_gone() tells.
  virtual void probe() = 0;
  [[nodiscard]] virtual bool has_gone() const = 0;

  [[nodiscard]] virtual ReadNeeds read_needs() const { return ReadNeeds::kReadableSocket; }
  [[nodiscard]] virtual bool is_shaking_hands() const { return false; }
};

// It does not own the socket.
class SocketTransport : public Transport {
 public:
  explicit SocketTransport(int socket) : socket_{socket} {}

  Moved read(std::span<iovec> pieces) override;
  Moved write(std::span<iovec> pieces) override;
  [[nodiscard]] std::size_t unread_bytes() const override;
  [[nodiscard]] std::size_t undelivered_bytes() const override;
  void acknowledge_input() override;
  void allow_more_unsent() override;
  void end_writing() override;
  void discard_on_closing() override;
  void probe() override;
  [[nodiscard]] bool has_gone() const override;

 protected:
  const int socket_;
  bool owes_acknowledgement_ = false;
};

}  // namespace cuckood::server
