#pragma once

#include <array>
#include <optional>
#include <string>

#include "server/session/key_commands.hpp"
#include "store/large_value_expander.hpp"

namespace cuckood::server {

// A store command whose value is arriving. The value goes straight into pages, which the item then
// takes over. Until all of it is here, nobody can see it.
class IncomingValue {
 public:
  // It needs that many pages.
  IncomingValue(Service& service, const protocol::Command& command, std::size_t pages,
                const Waker& wake);

  [[nodiscard]] bool must_wait() { return reservation_ && reservation_->must_wait(); }
  // To be called regularly while it waits, with how many of its client's bytes could be read.
  void note_bytes_ready(std::size_t bytes);
  [[nodiscard]] bool holds_up_fast_lane() const {
    return reservation_ && reservation_->holds_up_fast_lane();
  }
  [[nodiscard]] bool is_large() const {
    return store::pages_for(command_.data_size) > TransferBudget::kUnreservedPages;
  }
  [[nodiscard]] store::Key key() const { return service_.store.key(key_); }
  [[nodiscard]] store::Recall::Wanted wanted_from_disk() const {
    return KeyCommands::wanted_from_disk(command_, key());
  }
  [[nodiscard]] bool is_done() const { return bytes_left_ == 0; }

  // To be called before feed() with that much input. Returns true if it did some tens of
  // microseconds of work that the command needs first, and must be called again.
  [[nodiscard]] bool prepare(std::size_t input_bytes, store::Now now);

  // Takes what is its own from the front of `input`, and returns how much. With the last of it, the
  // command is run. If that needs the disk, call this again afterwards.
  std::size_t feed(std::string_view input, KeyCommands& key_commands, Output& output);

  // Takes part of the value with no copy. It calls fill(room, is_the_rest) once, which writes to
  // the pieces of `room` in order and returns how much. There may be no room. The last byte is
  // always left for feed(), and `is_the_rest` says that nothing else is.
  template <class Fill>
  void receive(Fill fill) {
    const std::size_t wanted = is_refused_ ? 0 : std::max<std::size_t>(value_left(), 1) - 1;
    bytes_left_ -= value_.append_in_place(wanted, [&](auto room, std::size_t room_bytes) {
      return fill(room, room_bytes == wanted);
    });
  }

 private:
  [[nodiscard]] std::size_t value_left() const {
    return bytes_left_ - std::min(bytes_left_, command_.terminator_size());
  }

  Service& service_;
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
  std::unique_ptr<store::LargeValueExpander> joined_to_;
};

}  // namespace cuckood::server
