// append and prepend, the commands that build a value of any size from an old one.

#include "server/commands/operations.hpp"
#include "store/spool.hpp"

namespace cuckood::server {
namespace {

using protocol::Mode;

// A further round is needed only if the item outgrew its room since the last one.
constexpr int kMaxJoinRounds = 16;

// An item's value as it was at one moment, usable without the lock.
struct OldValue {
  explicit OldValue(const store::Entry& entry)
      : chain{entry.chain()}, tail{entry.tail().joined()} {}

  // Holding the chain keeps its id from being reused.
  [[nodiscard]] bool is_value_of(const store::Entry& entry) const {
    return entry.item().chain() == chain.id() && entry.tail().joined() == tail;
  }

  store::Chain chain;
  std::string tail;
};

// Whether the item's whole pages can stay as they are, so that less than a page is copied.
bool changes_only_the_tail(const store::Entry& entry, Mode mode, std::size_t added_bytes) {
  const bool has_whole_pages = entry.value_size() >= store::kPageBytes;
  return entry.value_size() % store::kPageBytes + added_bytes < store::kPageBytes &&
         (mode == Mode::kAppend || !has_whole_pages);
}

// The copy, and the two parts that it is made from. The old one may outlive its item.
std::size_t pages_to_copy(std::size_t joined_bytes) { return 2 * store::pages_for(joined_bytes); }

// The spool must have room reserved for both.
void copy_joined(store::Spool& spool, Mode mode, const OldValue& old, const store::Value& added) {
  const auto copy = [&](const store::Chain& chain, std::string_view tail) {
    chain.for_each_piece([&](std::string_view page) {
      spool.append(page);
      return true;
    });
    spool.append(tail);
  };
  spool.rewind();
  if (mode == Mode::kPrepend) copy(added.chain, added.tail);
  copy(old.chain, old.tail);
  if (mode == Mode::kAppend) copy(added.chain, added.tail);
}

}  // namespace

std::size_t Operations::pages_to_store(const Command& command, const store::Key& key) {
  std::size_t pages = store::pages_for(command.data_size);
  if (!command.joins()) return pages;
  store_.access(key, now_, [&](store::Entry& entry) {
    if (!entry.found() || changes_only_the_tail(entry, command.mode, command.data_size)) return;
    const std::size_t size = entry.value_size() + command.data_size;
    if (fits(key.text.size(), size, entry.item().flags())) pages = pages_to_copy(size);
  });
  return pages;
}

// A large value is copied outside the lock. If the item changes meanwhile, it is copied again under
// the lock, so that other writers cannot keep a join going for ever.
protocol::Status Operations::join(const Command& command, const store::Key& key,
                                  store::Value& value, std::size_t reserved_pages, Result& result) {
  std::optional<TransferBudget::Reservation> further_pages;
  store::Spool joined{store_};
  std::optional<OldValue> old;
  std::size_t size = 0;
  std::optional<Status> status;

  const auto try_to_finish = [&](store::Entry& entry) -> std::optional<Status> {
    if (!entry.found()) {
      if (!command.creates) return Status::kNotStored;
      return put(command, entry, std::move(value), command.flags, expiry_of(command.create_ttl),
                 result);
    }
    if (cas_differs(command, entry)) return Status::kExists;
    const std::uint32_t flags = entry.item().flags();
    size = entry.value_size() + value.size();
    if (!fits(key.text.size(), size, flags)) return Status::kNotStored;

    if (changes_only_the_tail(entry, command.mode, value.size())) {
      std::string tail = entry.tail().joined();
      tail.insert(command.mode == Mode::kAppend ? tail.size() : 0, value.tail);
      return put(command, entry, {entry.chain(), tail}, flags, entry.expiry(), result);
    }
    if (joined.empty() || !old->is_value_of(entry)) {
      old.emplace(entry);
      if (size > joined.capacity()) return std::nullopt;
      copy_joined(joined, command.mode, *old, value);
    }
    return put(command, entry, joined.take_value(), flags, entry.expiry(), result);
  };

  for (int round = 0; round < kMaxJoinRounds; ++round) {
    store_.write(key, now_, [&](store::Entry& entry) { status = try_to_finish(entry); });
    if (status) return *status;

    // The item has grown since the pages were reserved, and it is too late to wait for more.
    if (const std::size_t pages = pages_to_copy(size);
        pages > std::max(reserved_pages, TransferBudget::kUnreservedPages)) {
      further_pages.emplace(transfers_, pages - reserved_pages);
      if (!further_pages->is_granted()) break;
    }
    if (!joined.try_reserve(size)) break;
    round == 0 ? copy_joined(joined, command.mode, *old, value) : joined.rewind();
  }
  ++counters_[Count::kNoMemory];
  return Status::kOutOfMemory;
}

}  // namespace cuckood::server
