#pragma once

#include "server/handover/channel.hpp"
#include "server/handover/lifeline.hpp"
#include "tests/simulation/link.hpp"

// What lies between two servers in a handover.

namespace cuckood::simulation {

// One connection between them. Bytes take time, and a side's end comes after its last byte.
struct Pipe {
  struct Way {
    std::string in_flight;
    std::string arrived;
    bool is_closed = false;
    bool has_end_arrived = false;
  };

  // Returns whether anything arrived.
  bool carry(World& world) {
    bool has_carried = false;
    for (Way& way : ways) {
      if (is_silent || is_reset) break;
      const std::size_t size = world.perhaps_fewer(way.in_flight.size());
      way.arrived.append(way.in_flight, 0, size);
      way.in_flight.erase(0, size);
      has_carried |= size != 0 || (way.is_closed && way.in_flight.empty() &&
                                   !std::exchange(way.has_end_arrived, true));
    }
    if (has_carried) wake_both();
    return has_carried;
  }
  void wake_both() { is_worth_a_look = {true, true}; }

  std::array<Way, 2> ways;  // By the side that writes.
  std::array<bool, 2> is_worth_a_look{true, true};
  std::size_t capacity = 1 << 20;
  bool is_silent = false;
  bool is_reset = false;
  bool was_cut_short = false;
};

// A transport whose kernel has nothing to tune.
class PlainEnd : public server::Transport {
  [[nodiscard]] std::size_t undelivered_bytes() const override { return 0; }
  void acknowledge_input() override {}
  void discard_on_closing() override {}
  void probe() override {}

 protected:
  static std::size_t take(World& world, std::string& from, std::span<iovec> pieces) {
    const std::size_t size =
        from.copy(static_cast<char*>(pieces[0].iov_base),
                  world.perhaps_fewer(std::min(from.size(), pieces[0].iov_len)));
    from.erase(0, size);
    return size;
  }
  static std::size_t put(World& world, std::span<iovec> pieces, std::size_t room, std::string& to) {
    const std::size_t size = world.perhaps_fewer(std::min(pieces[0].iov_len, room));
    to.append(static_cast<const char*>(pieces[0].iov_base), size);
    return size;
  }
};

class PipeEnd final : public PlainEnd, public server::Passage {
 public:
  PipeEnd(World& world, Pipe& pipe, std::size_t side) : world_{world}, pipe_{pipe}, side_{side} {}
  ~PipeEnd() override { end_writing(); }

  Moved read(std::span<iovec> pieces) override {
    Pipe::Way& way = pipe_.ways[1 - side_];
    const std::size_t size = take(world_, way.arrived, pieces);
    if (size != 0) pipe_.is_worth_a_look[1 - side_] = true;
    return {size, size == 0 && (way.has_end_arrived || pipe_.is_reset)};
  }
  Moved write(std::span<iovec> pieces) override {
    Pipe::Way& way = pipe_.ways[side_];
    if (has_gone()) return {0, true};
    return {put(world_, pieces, pipe_.capacity - way.in_flight.size() - way.arrived.size(),
                way.in_flight)};
  }
  [[nodiscard]] std::size_t unread_bytes() const override {
    return pipe_.ways[1 - side_].arrived.size();
  }
  void discard_on_closing() override {
    pipe_.ways[side_].in_flight.clear();
    pipe_.was_cut_short = true;
  }
  void end_writing() final { pipe_.ways[side_].is_closed = true; }
  [[nodiscard]] bool has_gone() const override {
    return pipe_.is_reset || pipe_.ways[1 - side_].has_end_arrived;
  }

  // A simulated client is known by its address alone.
  void send(server::Descriptor /*descriptor*/) override {}
  server::Descriptor receive() override { return {}; }
  [[nodiscard]] bool is_full() const override { return false; }

 private:
  World& world_;
  Pipe& pipe_;
  const std::size_t side_;
};

class PipeLifeline final : public server::Lifeline {
 public:
  PipeLifeline(Pipe& pipe, std::size_t side) : pipe_{pipe}, side_{side} {}
  ~PipeLifeline() override {
    say(kStayAway);
    pipe_.ways[side_].is_closed = true;
  }

 private:
  void send(Word word) override { pipe_.ways[side_].in_flight += static_cast<char>(word); }
  Event receive() override {
    Pipe::Way& way = pipe_.ways[1 - side_];
    if (way.arrived.empty())
      return way.has_end_arrived ? kClosed : pipe_.is_reset ? kBroken : kNothing;
    const Event word = static_cast<unsigned char>(way.arrived.front());
    way.arrived.erase(0, 1);
    return word;
  }

  Pipe& pipe_;
  const std::size_t side_;
};

// A tunnel's end of a pair of sockets. It stands where a client would on that link.
class PairEnd final : public PlainEnd {
 public:
  PairEnd(World& world, std::shared_ptr<Link> link) : world_{world}, link_{std::move(link)} {}
  ~PairEnd() override { link_->is_reset = true; }

  Moved read(std::span<iovec> pieces) override {
    const std::size_t size = take(world_, *link_->replies, pieces);
    link_->undelivered_bytes -= size;
    return {size, size == 0 && has_gone()};
  }
  Moved write(std::span<iovec> pieces) override {
    if (has_gone()) return {0, true};
    return {
        put(world_, pieces, link_->send_buffer_bytes - link_->requests.size(), link_->requests)};
  }
  [[nodiscard]] std::size_t unread_bytes() const override { return link_->replies->size(); }
  void end_writing() override { link_->has_input_ended = true; }
  [[nodiscard]] bool has_gone() const override { return link_->is_closed(); }

 private:
  World& world_;
  const std::shared_ptr<Link> link_;
};

}  // namespace cuckood::simulation
