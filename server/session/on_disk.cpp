// What each command needs of an item that is on disk.
#include "server/session/key_commands.hpp"

namespace cuckood::server {

namespace {

// An item that is larger than this is left there, since its head is enough.
std::size_t most_bytes_to_recall(const protocol::Command& command) {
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

}  // namespace

store::Recall::Wanted KeyCommands::wanted_from_disk(const Command& command, const store::Key& key) {
  using enum protocol::Verb;
  const bool is_get = command.verb == kGet;
  const bool is_add =
      command.verb == kStore && command.mode == protocol::Mode::kAdd && !command.cas;
  const bool changes_item =
      is_get ? command.has_ttl || command.creates : command.verb != kInspect && !is_add;
  return {key, most_bytes_to_recall(command), changes_item, is_get && command.counts_as_read};
}

[[gnu::noinline]] bool KeyCommands::does_without_value(const Command& command,
                                                       const store::Key& key, store::Entry& entry) {
  if (!last_recall_) return false;
  const store::Recall::Wanted wanted = wanted_from_disk(command, key);
  if (last_recall_->settle_for_a_miss(entry, key, wanted.changes_item, now_)) return true;
  if (wanted.most_bytes == SIZE_MAX) return false;
  hollow_ = last_recall_->take_hollow_item(key);
  return hollow_ && entry.adopt(*hollow_);
}

}  // namespace cuckood::server
