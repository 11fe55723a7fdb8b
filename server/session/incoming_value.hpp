#pragma once

#include <array>
#include <optional>
#include <string>

#include "server/session/key_commands.hpp"

namespace cuckood::server {

// A store command whose value is arriving. The value goes straight into pages, which the item then
// takes over. Until all of it is here, nobody can see it.
class IncomingValue final : public Pending {
 public:
  // It needs that many pages. `head` is the command as it was sent. `wake` must outlive it.
  IncomingValue(Service& service, const protocol::Command& command, std::string_view head,
                std::size_t pages, const Waker& wake, moving::Stage move);

  store::Wait wait(store::Now now) override;
  // Takes what is its own from the input. With the last of it, the command is run.
  bool step(Turn& turn) override;
  // A binary value may be empty, and so have come already.
  [[nodiscard]] bool needs_input() const override { return bytes_left_ != 0; }
  IncomingValue* as_incoming_value() override { return this; }
  [[nodiscard]] bool can_be_packed(bool /*has_memory_to_spare*/) const override {
    return !is_relayed_;
  }
  void pack(Luggage& luggage) override;

  [[nodiscard]] bool waits_for_room() { return reservation_ && reservation_->must_wait(); }
  // To be called regularly while it waits, with how many of its client's bytes could be read.
  void note_bytes_ready(std::size_t bytes);
  [[nodiscard]] bool holds_up_fast_lane() const {
    return reservation_ && reservation_->holds_up_fast_lane();
  }
  [[nodiscard]] std::size_t pages() const { return value_.capacity() / store::kPageBytes; }
  [[nodiscard]] bool has_taken_pages() const { return pages() != 0 || whole_ || joined_to_; }
  [[nodiscard]] bool is_large() const {
    return store::pages_for(command_.data_size) > TransferBudget::kUnreservedPages;
  }
  // Takes part of the value with no copy. It calls fill(room, is_the_rest) once, which writes to
  // the pieces of `room` in order and returns how much. There may be no room. The last byte is
  // always left for step(), and `is_the_rest` says that nothing else is.
  template <class Fill>
  void receive(Fill fill) {
    const std::size_t wanted = is_refused_ ? 0 : std::max<std::size_t>(value_left(), 1) - 1;
    bytes_left_ -= value_.append_in_place(wanted, [&](auto room, std::size_t room_bytes) {
      return fill(room, room_bytes == wanted);
    });
  }

 private:
  [[nodiscard]] store::Key key() const { return service_.store.key(key_); }
  // Returns true if it did some tens of microseconds of work that a join needs first.
  [[nodiscard]] bool prepare_to_join(const Turn& turn);
  void take_input(Turn& turn);
  // A page at a time, so that a copy takes no more memory.
  void give_value_up(const std::function<void(std::string_view)>& take);
  // The phase of a move may have changed while the value came. Returns false if it may be stored.
  [[nodiscard]] bool go_through_memcached(const Turn& turn);
  [[nodiscard]] std::size_t value_left() const {
    return bytes_left_ - std::min(bytes_left_, command_.terminator_size());
  }

  Service& service_;
  const Waker& wake_;
  std::uint16_t pulled_in_stage_;
  bool is_relayed_ = false;
  const std::string head_;
  const std::string key_;
  const std::string words_;
  protocol::Command command_;
  std::size_t bytes_left_;  // With the terminator.
  std::string terminator_;
  bool is_refused_ = false;
  std::array<std::size_t, 2> ready_before_{};  // One and two looks ago.
  std::optional<TransferBudget::Reservation> reservation_;
  store::PageBuffer value_;
  std::optional<store::Value> whole_;  // Taken from value_.
  std::unique_ptr<store::ValueUnpacker> joined_to_;
  std::unique_ptr<Pending> awaited_;  // A disk, or memcached.
};

}  // namespace cuckood::server
