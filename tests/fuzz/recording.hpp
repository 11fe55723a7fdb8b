#pragma once

#include "server/handover/channel.hpp"

namespace cuckood::fuzz {

// It gives those bytes, and then ends. It takes all that is written, and has any descriptor.
class Recording final : public server::SocketTransport, public server::Passage {
 public:
  explicit Recording(std::string_view bytes = {}) : SocketTransport{-1}, bytes_{bytes} {}

  Moved read(std::span<iovec> pieces) override {
    const std::size_t size = bytes_.copy(static_cast<char*>(pieces[0].iov_base),
                                         std::min<std::size_t>(pieces[0].iov_len, 100));
    bytes_.remove_prefix(size);
    return {size, size == 0};
  }
  Moved write(std::span<iovec> pieces) override { return {pieces[0].iov_len}; }
  void send(server::Descriptor /*descriptor*/) override {}
  server::Descriptor receive() override { return {}; }
  [[nodiscard]] bool is_full() const override { return false; }

 private:
  std::string_view bytes_;
};

}  // namespace cuckood::fuzz
