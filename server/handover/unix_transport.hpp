#pragma once

#include <deque>

#include "server/handover/channel.hpp"

namespace cuckood::server {

// A Unix socket that carries descriptors too.
class UnixTransport final : public SocketTransport, public Passage {
 public:
  using SocketTransport::SocketTransport;

  Moved read(std::span<iovec> pieces) override;
  Moved write(std::span<iovec> pieces) override;

  void send(Descriptor descriptor) override { outgoing_.push_back(std::move(descriptor)); }
  Descriptor receive() override;
  [[nodiscard]] bool is_full() const override { return outgoing_.size() >= kMostAtOnce; }

 private:
  static constexpr std::size_t kMostAtOnce = 253;  // The kernel's limit.

  std::vector<Descriptor> outgoing_;
  std::deque<Descriptor> incoming_;
};

}  // namespace cuckood::server
