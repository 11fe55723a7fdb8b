#pragma once

#include "server/os/transport.hpp"
#include "server/service/held_bytes.hpp"
#include "server/session/output.hpp"

namespace cuckood::server {

// Writes a turn's replies, and keeps what the socket would not take.
class Sender {
 public:
  explicit Sender(store::Store& store) : bytes_{store} {}

  // Nothing may be unsent. It leaves the output to be cleared.
  [[nodiscard]] Transport::Moved send(Output& output, Transport& transport);
  [[nodiscard]] Transport::Moved send_more(Transport& transport);

  // For a connection that changes servers. These add to the end, and take from the front.
  void keep(std::string_view bytes) { bytes_.append(bytes); }
  [[nodiscard]] std::size_t take(std::span<char> into);

  [[nodiscard]] std::size_t size() const {
    return bytes_.size() + (shared_.empty() ? 0 : shared_.size() - shared_sent_);
  }
  [[nodiscard]] bool has_unsent() const { return !bytes_.empty() || !shared_.empty(); }
  [[nodiscard]] bool uses_pages() const { return bytes_.uses_pages() || !shared_.empty(); }
  [[nodiscard]] std::size_t pages() const {
    return bytes_.pages() + shared_.size() / store::kPageBytes;
  }

 private:
  // Notes that `sent` bytes have gone, and returns how many of them were not shared.
  std::size_t advance(std::size_t sent);

  HeldBytes bytes_;
  store::SharedBytes shared_;
  std::size_t bytes_before_shared_ = 0;
  std::size_t shared_sent_ = 0;
};

}  // namespace cuckood::server
