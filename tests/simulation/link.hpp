#pragma once

#include "server/os/transport.hpp"
#include "tests/simulation/world.hpp"

namespace cuckood::simulation {

// A connection, as the network has it.
struct Link {
  std::string requests;  // Those that have reached the server's socket.
  std::size_t send_buffer_bytes = 0;
  std::size_t undelivered_bytes = 0;
  // Replies are judged as soon as they are offered to the socket, since that is in the turn in
  // which their commands ran. So their order across connections is known.
  std::string unjudged;
  std::string untaken;              // What was offered, and must be offered again.
  bool has_begun_deleting = false;  // A prefix, which no reply shows until it is done.
  bool has_begun_flushing = false;
  bool is_reset = false;
  bool has_input_ended = false;
  // Whatever may yet run one of its requests has a copy of this.
  const std::shared_ptr<const int> hold = std::make_shared<int>();
  std::optional<std::string> replies;  // If they are for a tunnel, those that it has not read.

  [[nodiscard]] bool is_closed() const { return hold.use_count() == 1; }
  [[nodiscard]] bool is_readable() const {
    return !requests.empty() || is_reset || has_input_ended;
  }
  [[nodiscard]] bool is_writable() const {
    return undelivered_bytes < send_buffer_bytes || is_reset;
  }
};

// The server's end. Its reads and writes are often short.
class SimulatedSocket final : public server::Transport {
 public:
  SimulatedSocket(World& world, std::shared_ptr<Link> link)
      : world_{world}, link_{std::move(link)} {}

  Moved read(std::span<iovec> pieces) override {
    const std::string_view ready{link_->requests.data(),
                                 world_.perhaps_fewer(link_->requests.size())};
    std::size_t size = 0;
    for (const iovec piece : pieces)
      size += ready.copy(static_cast<char*>(piece.iov_base), piece.iov_len, size);
    link_->requests.erase(0, size);
    return {size, size == 0 && (link_->is_reset || link_->has_input_ended)};
  }

  Moved write(std::span<iovec> pieces) override {
    std::string offered;
    for (const iovec piece : pieces)
      offered.append(static_cast<char*>(piece.iov_base), piece.iov_len);
    std::string& untaken = link_->untaken;
    const std::size_t again = std::min(offered.size(), untaken.size());
    const bool is_same = offered.compare(0, again, untaken, 0, again) == 0;
    link_->unjudged += is_same ? offered.substr(again) : "a reply changed after a short write\r\n";
    untaken.append(offered, again);
    if (link_->is_reset) return {0, true};

    const std::size_t room = link_->send_buffer_bytes - link_->undelivered_bytes;
    const std::size_t taken = world_.perhaps_fewer(std::min(offered.size(), room));
    world_.seen["short writes"] += taken < offered.size() ? 1 : 0;
    world_.digest = store::hash_of({offered.data(), taken}, world_.digest);
    untaken.erase(0, taken);
    if (link_->replies) link_->replies->append(offered, 0, taken);
    link_->undelivered_bytes += taken;
    return {taken};
  }

  [[nodiscard]] std::size_t unread_bytes() const override { return link_->requests.size(); }
  [[nodiscard]] std::size_t undelivered_bytes() const override { return link_->undelivered_bytes; }
  void acknowledge_input() override {}
  void end_writing() override {}
  void discard_on_closing() override {}
  void probe() override {}
  [[nodiscard]] bool has_gone() const override { return link_->is_reset; }

 private:
  World& world_;
  const std::shared_ptr<Link> link_;
  const std::shared_ptr<const int> hold_ = link_->hold;
};

}  // namespace cuckood::simulation
