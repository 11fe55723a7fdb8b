#include "server/session/fetcher.hpp"

namespace cuckood::server {

namespace {

class AwaitedItems final : public Pending {
 public:
  explicit AwaitedItems(store::Fetch& fetch) : fetch_{fetch} {}
  store::Wait wait(store::Now now) override { return fetch_.wait(now); }
  bool step(Turn& /*turn*/) override { return false; }
  [[nodiscard]] bool can_be_packed(bool /*has_memory_to_spare*/) const override { return true; }

 private:
  store::Fetch& fetch_;
};

// An item that is larger than this is left where it is, since its head is enough.
std::size_t most_bytes_to_fetch(const protocol::Command& command) {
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

store::Wanted Fetcher::wanted_by(const protocol::Command& command, const store::Key& key) {
  using enum protocol::Verb;
  const bool is_get = command.verb == kGet;
  const bool is_add =
      command.verb == kStore && command.mode == protocol::Mode::kAdd && !command.cas;
  return {key, most_bytes_to_fetch(command), command.may_change_item() && !is_add,
          is_get && command.counts_as_read && !command.is_narrowed};
}

std::unique_ptr<Pending> Fetcher::fetch(std::span<const store::Wanted> keys, store::Now now) {
  // In a RAM that is far too small, an item may be evicted each time before its command has run.
  constexpr unsigned kMostAttempts = 100;
  store::Wanted again = keys.front();
  again.counts_as_read = false;  // That has been counted.
  if (attempts_++ != 0) keys = {&again, 1};
  last_ = store_.fetch(keys, wake_, now);
  if (attempts_ > kMostAttempts) last_->give_up();
  return std::make_unique<AwaitedItems>(*last_);
}

[[gnu::noinline]] bool Fetcher::settle(const protocol::Command& command, const store::Key& key,
                                       store::Entry& entry, store::Now now) {
  return last_ && last_->settle(entry, wanted_by(command, key), now);
}

}  // namespace cuckood::server
