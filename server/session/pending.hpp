#pragma once

#include "protocol/parser.hpp"
#include "server/moving/gate.hpp"
#include "server/session/output.hpp"

namespace cuckood::server {

class IncomingValue;
class KeyCommands;

// What a session works with in one turn.
struct Turn {
  std::string_view input;  // What is left of it.
  KeyCommands& keys;
  Output& output;
  const store::Now now;
  const moving::Stage move;  // It holds for the whole turn.
  std::size_t commands = 0;  // The work so far, as a number of ordinary commands.
  bool hangs_up = false;     // A reply cannot be given, so the connection must end.
};

// Where a session stands between two commands. A handover sends this as it lies.
struct [[gnu::packed]] Bookmark {
  protocol::Parser::Saved parser;
  std::uint64_t bytes_to_skip = 0;
  std::uint8_t has_begun = 0;
  std::uint8_t is_watching = 0;
  protocol::WatchKinds watch_kinds = 0;
};
static_assert(sizeof(Bookmark) == 27);

// Where the rest of a command goes when its session leaves for a successor.
struct Luggage {
  Bookmark bookmark;
  std::function<void(std::string_view)> read_again;  // Ahead of the rest of the input.
  std::function<void(std::string_view)> send;
};

// The rest of a command that could not be finished at once: it is long, or needs more input, or
// must wait for something. A session has at most one, and runs no other command until it is over.
class Pending {
 public:
  virtual ~Pending() = default;
  // To be asked before each step.
  [[nodiscard]] virtual store::Wait wait(store::Now /*now*/) { return {}; }
  // Writes at most Output::kSpareBytes. Returns false once it is over.
  [[nodiscard]] virtual bool step(Turn& turn) = 0;

  // For a handover. If it cannot be packed, it must go on here, and change no item. There is memory
  // to spare once the items have left.
  [[nodiscard]] virtual bool can_be_packed(bool /*has_memory_to_spare*/) const { return false; }
  virtual void pack(Luggage& /*luggage*/) {}

  [[nodiscard]] virtual bool needs_input() const { return false; }
  [[nodiscard]] virtual bool holds_pages() const { return false; }
  // If so, it lasts as long as the connection, and further input means nothing.
  [[nodiscard]] virtual bool is_endless() const { return false; }
  // If so, it can be dropped, since that command's own wait will cover it.
  [[nodiscard]] virtual bool is_covered_by(const protocol::Command& /*next*/) const {
    return false;
  }
  [[nodiscard]] virtual IncomingValue* as_incoming_value() { return nullptr; }
};

}  // namespace cuckood::server
