// append and prepend, the commands that build a value of any size from an old one.

#include "server/session/key_commands.hpp"

namespace cuckood::server {
namespace {

using store::ValueJoiner;

// A further round is needed only if the item outgrew its room since the last one.
constexpr int kMaxJoinRounds = 16;

ValueJoiner::End end_for(const protocol::Command& command) {
  return command.mode == protocol::Mode::kAppend ? ValueJoiner::End::kBack
                                                 : ValueJoiner::End::kFront;
}

}  // namespace

std::optional<std::size_t> KeyCommands::pages_to_store(const Command& command,
                                                       const store::Key& key) {
  std::size_t pages = store::pages_for(command.data_size);
  if (!command.joins()) return pages;
  const bool is_here = with_item(command, key, false, [&](store::Entry& entry) {
    if (!entry.found()) return;
    const store::ItemView item = entry.item();
    if (!fits(key.text.size(), item.value_size() + command.data_size, item.flags())) return;
    pages = std::max(pages, ValueJoiner::pages_needed(item, end_for(command), command.data_size));
  });
  return is_here ? std::optional{pages} : std::nullopt;
}

protocol::Status KeyCommands::join(const Command& command, const store::Key& key,
                                   store::Value& value, std::size_t reserved_pages,
                                   Result& result) {
  std::optional<TransferBudget::Reservation> further_pages;
  ValueJoiner joiner{store_, end_for(command), value};
  std::size_t pages = 0;
  std::optional<Status> status;

  const auto try_to_finish = [&](store::Entry& entry) -> std::optional<Status> {
    if (!entry.found()) {
      if (!command.creates) return Status::kNotStored;
      return put(command, entry, std::move(value), command.flags, expiry_of(command.create_ttl),
                 result);
    }
    if (cas_differs(command, entry)) return Status::kExists;
    const store::ItemView item = entry.item();
    if (!fits(key.text.size(), item.value_size() + value.size(), item.flags()))
      return Status::kNotStored;
    if (!has_room_for(item.value_size() + value.size())) return Status::kOutOfMemory;
    pages = ValueJoiner::pages_needed(item, end_for(command), value.size());
    auto joined = joiner.join(item);
    if (!joined) return std::nullopt;
    return put(command, entry, std::move(*joined), item.flags(), item.expiry(), result);
  };

  for (int round = 0; round < kMaxJoinRounds; ++round) {
    if (!with_item(command, key, true, [&](store::Entry& entry) { status = try_to_finish(entry); }))
      return Status::kNotStored;  // Which the caller does not send.
    if (status) return *status;

    // The item has grown since the pages were reserved, and it is too late to wait for more.
    if (pages > std::max(reserved_pages, TransferBudget::kUnreservedPages)) {
      further_pages.emplace(transfers_, key.tenant, pages - reserved_pages);
      if (!further_pages->is_granted()) break;
    }
    if (!joiner.prepare()) break;
  }
  ++counts_["store_no_memory"];
  return Status::kOutOfMemory;
}

}  // namespace cuckood::server
