// What each command needs of an item that is on disk.
#include "server/session/key_commands.hpp"

namespace cuckood::server {

std::size_t KeyCommands::most_bytes_to_recall(const Command& command) {
  using enum protocol::Verb;
  // A small item costs the same one read either way, and may be asked for again.
  constexpr std::size_t kSmallItemBytes = 8 * 1024;
  constexpr std::size_t kAnySize = SIZE_MAX;
  switch (command.verb) {
    case kInspect:
      return 0;
    case kDelete:
      return command.invalidates || command.empties ? kAnySize : 0;
    case kStore:
      return command.joins() ? kAnySize : kSmallItemBytes;
    case kGet:
      // A new expiry or a claim is part of the item's record, so all of that is written again.
      if (command.wants_value || command.has_ttl || command.recache_ttl != 0) return kAnySize;
      return command.counts_as_read ? kSmallItemBytes : 0;
    default:
      return kAnySize;
  }
}

[[gnu::noinline]] bool KeyCommands::adopt_hollow_item(const Command& command, const store::Key& key,
                                                      store::Entry& entry) {
  if (!last_recall_ || most_bytes_to_recall(command) == SIZE_MAX) return false;
  hollow_ = last_recall_->take_hollow_item(key);
  return hollow_ && entry.adopt(*hollow_);
}

}  // namespace cuckood::server
