#pragma once

#include <memory>
#include <vector>

#include "server/os/descriptor.hpp"
#include "server/os/transport.hpp"
#include "store/base/clock.hpp"
#include "store/base/frames.hpp"

namespace cuckood::server {

using store::Frame;
using store::FrameWriter;
using store::write_frame;

// What a link on one host carries beside its bytes. A descriptor arrives no later than the bytes
// that are written after it.
class Passage {
 public:
  virtual void send(Descriptor descriptor) = 0;
  // Throws store::Malformed if none has come.
  [[nodiscard]] virtual Descriptor receive() = 0;
  // If so, more must wait for a write.
  [[nodiscard]] virtual bool is_full() const = 0;

 protected:
  ~Passage() = default;
};

// One link between two servers, as frames. Nothing here blocks. For one thread.
class Channel {
 public:
  Channel(Descriptor socket, std::unique_ptr<Transport> transport, Passage* of_transport = nullptr)
      : passage{of_transport}, socket_{std::move(socket)}, transport_{std::move(transport)} {}

  Passage* passage;  // Null unless it is on one host.
  std::string out;   // Frames are appended to this.

  // Each returns whether it moved any bytes.
  bool receive();
  bool send();
  // Valid until the next receive(). Throws store::Malformed.
  [[nodiscard]] std::optional<Frame> next();
  // To be called in every tick. It has something sent, so that the other side hears from us.
  void keep_alive(store::Tick tick);

  // If not, nothing that can wait should be appended.
  [[nodiscard]] bool has_room() const { return out.size() < 64 * 1024; }
  [[nodiscard]] bool has_ended() const { return has_ended_; }
  // Time in which this process was paused does not count.
  [[nodiscard]] store::Tick silent_ticks() const { return silent_ticks_; }
  [[nodiscard]] int socket() const { return socket_.get(); }
  // For a link that carries no more frames.
  [[nodiscard]] Descriptor take_socket() && { return std::move(socket_); }

 private:
  Descriptor socket_;
  std::unique_ptr<Transport> transport_;
  std::vector<char> in_;
  std::string_view unread_;  // Of that.
  bool has_ended_ = false;
  store::Tick tick_ = 0;
  store::Tick silent_ticks_ = 0;
};

}  // namespace cuckood::server
