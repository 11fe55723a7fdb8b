#include "client/cli/copy_mover.hpp"

#include <fmt/format.h>

#include "client/cli/meta.hpp"

namespace cuckood::cli {
namespace {

using client::Reply;
using client::Status;
using State = CopiedKey::State;

std::uint64_t hash_of_contents(const Reply& reply) {
  return std::hash<std::string_view>{}(reply.data) +
         std::hash<std::string_view>{}(client::field_of(reply.line, "f")) * 31;
}

// An item that has been invalidated, or that only stands for one that a client is computing.
bool is_stale_or_placeholder(const Reply& reply) {
  return has_token(reply.line, "X") || (reply.data.empty() && has_token(reply.line, "Z"));
}

}  // namespace

ItemMover::Leftovers ItemMover::move(std::vector<CopyEntry*> batch) {
  std::erase_if(batch, [this](CopyEntry* entry) { return !can_be_named(*entry); });
  if (target_.has_setting("evictions", "off")) find_theirs(batch);
  std::vector<std::string_view> keys;
  keys.reserve(batch.size());
  for (const CopyEntry* entry : batch) keys.emplace_back(entry->first);
  source_.peek(keys, [&](std::size_t index, const Reply& reply) { pass_on(*batch[index], reply); });

  Leftovers leftovers;
  sort_out_misses(leftovers);
  settle_writes(leftovers);
  compare_refused();
  return leftovers;
}

void ItemMover::fail(CopyEntry& entry, const std::string& why) {
  constexpr unsigned kMostComplaints = 10;
  entry.second.state = State::kFailed;
  if (failures_++ < kMostComplaints)
    complain_("cannot copy " + client::quote(entry.first) + ": " + why);
}

bool ItemMover::can_be_named(CopyEntry& entry) try {
  static_cast<void>(client::MetaKey{entry.first});
  return true;
} catch (const client::Failure& unspeakable) {
  fail(entry, fmt::format("{}, and is too long for base64", unspeakable.what()));
  return false;
}

// When memcached has no memory for a write, it drops its own item, whatever the write's condition.
void ItemMover::find_theirs(const std::vector<CopyEntry*>& batch) {
  for (const CopyEntry* entry : batch) target_.queue(me_request(entry->first));
  for (CopyEntry* entry : batch) {
    const std::string_view fields = me_fields(target_.read().line);
    if (fields.empty() || number_in<std::uint64_t>(fields, "cas=") == entry->second.target_cas)
      continue;
    entry->second.target_cas.reset();
    entry->second.state = State::kTheirs;
  }
}

void ItemMover::pass_on(CopyEntry& entry, const Reply& reply) {
  // memcached would drop the target's own item for the key if it were sent one that is too large.
  constexpr std::size_t kOverheadBytes = 59;
  if (reply.kind == Reply::Kind::kEnd) return missed_.push_back(&entry);
  if (reply.kind == Reply::Kind::kError)
    return fail(entry, "the source answered " + client::quote(reply.line));
  if (reply.kind != Reply::Kind::kValue) throw client::unexpected_reply(reply.line);

  CopiedKey& known = entry.second;
  const auto cas = number_in<std::uint64_t>(reply.line, "c");
  const auto flags = number_in<std::uint32_t>(reply.line, "f");
  const auto seconds_left = number_in<std::int64_t>(reply.line, "t");
  if (seconds_left == 0 || is_stale_or_placeholder(reply))
    return withdraw(entry, cas, State::kGone);
  Write write{&entry, cas, hash_of_contents(reply)};
  if (known.state == State::kTheirs) {
    known.source_cas = cas;
    return refused_.push_back(write);
  }
  const std::size_t bytes =
      entry.first.size() + reply.data.size() + kOverheadBytes + (flags != 0 ? 4 : 0);
  if (static_cast<double>(bytes) > target_.largest_item_bytes())
    return withdraw(entry, cas, State::kTooLarge);

  const std::time_t now = std::time(nullptr);
  const std::chrono::seconds ttl{std::clamp<std::int64_t>(seconds_left, 0, INT32_MAX - 2 - now)};
  write.ends_at = ttl.count() == 0 ? 0 : now + ttl.count();
  // It may have been touched since it was listed, and may be touched back before the next list.
  constexpr std::int64_t kRoundingSeconds = 2;
  const std::int64_t expires_at = seconds_left < 0 ? -1 : now + source_.clock_lead() + seconds_left;
  if (std::abs(expires_at - known.expires_at) > kRoundingSeconds) known.expires_at = expires_at;
  const auto [word, base64] = client::MetaKey{entry.first};
  target_.queue("ms ", word, " ", reply.data.size(), base64, " c F", flags, " T",
                client::to_exptime(ttl),
                known.target_cas ? " C" + std::to_string(*known.target_cas) : " ME",
                marks ? " E" + std::to_string(marks->for_item(entry.first, write.contents)) : "",
                "\r\n", reply.data);
  sent_.push_back(write);
}

void ItemMover::sort_out_misses(Leftovers& leftovers) {
  if (missed_.empty()) return;
  const bool were_real = source_.were_misses_real();
  for (CopyEntry* entry : std::exchange(missed_, {})) {
    const auto expires_at = static_cast<double>(entry->second.expires_at);
    if (were_real || (expires_at > 0 && expires_at <= source_.time())) {
      withdraw(*entry, 0, State::kGone);
    } else {
      leftovers.unread.push_back(entry);
    }
  }
}

// The source has nothing to give for the key, so our copy must go.
void ItemMover::withdraw(CopyEntry& entry, std::uint64_t source_cas, State state) {
  CopiedKey& known = entry.second;
  // Our copy expires by itself, unless a client has touched it to keep it.
  if (state == State::kGone && known.has_ended_by(std::time(nullptr) + 1)) known.target_cas.reset();
  if (known.target_cas) {
    const auto [word, base64] = client::MetaKey{entry.first};
    target_.queue("md ", word, base64, " C", *known.target_cas);
    return sent_.push_back({.entry = &entry, .source_cas = source_cas, .after_deletion = state});
  }
  if (state == State::kGone && !known.source_cas) ++counts_.expired;
  known.source_cas = source_cas;
  known.state = state;
}

void ItemMover::settle_writes(Leftovers& leftovers) {
  std::vector<Write> not_found;
  for (const Write& write : std::exchange(sent_, {})) {
    const Reply reply = target_.read();
    if (reply.kind == Reply::Kind::kError) {
      fail(*write.entry, "the target answered " + client::quote(reply.line));
    } else if (reply.kind == Reply::Kind::kNotFound) {
      not_found.push_back(write);
    } else {
      settle(write, client::outcome_of(reply).status, number_in<std::uint64_t>(reply.line, "c"),
             leftovers);
    }
  }
  const bool were_real = not_found.empty() || target_.were_misses_real();
  for (const Write& write : not_found) {
    were_real ? settle(write, Status::kNotFound, 0, leftovers)
              : leftovers.unread.push_back(write.entry);
  }
}

void ItemMover::settle(const Write& write, Status status, std::uint64_t new_cas,
                       Leftovers& leftovers) {
  CopiedKey& known = write.entry->second;
  const auto old_source_cas = std::exchange(known.source_cas, write.source_cas);
  const auto old_cas = std::exchange(known.target_cas, std::nullopt);
  if (write.after_deletion) {
    counts_.deleted += status == Status::kOk ? 1 : 0;
    known.state = *write.after_deletion;
  } else if (status == Status::kOk) {
    const bool is_unchanged = !old_source_cas && old_cas == new_cas;
    if (!is_unchanged) ++(old_cas ? counts_.updated : counts_.copied);
    known.state = is_unchanged ? State::kUnchanged : State::kCopied;
    known.target_cas = new_cas;
    known.our_copy_ends_at = write.ends_at;
  } else if (status != Status::kNotFound || !old_cas) {
    known.state = State::kTheirs;
    refused_.push_back(write);
  } else if (old_source_cas == write.source_cas && !known.has_ended_by(std::time(nullptr))) {
    known.state = State::kRemoved;  // A touch must not bring back what a client has deleted.
  } else {
    leftovers.again.push_back(write.entry);  // As a first write.
  }
}

void ItemMover::compare_refused() {
  const std::vector<Write> refused = std::exchange(refused_, {});
  if (!compare_with_theirs) return;
  std::vector<std::string_view> keys;
  keys.reserve(refused.size());
  for (const Write& write : refused) keys.emplace_back(write.entry->first);
  target_.peek(keys, [&](std::size_t index, const Reply& reply) {
    if (hash_of_contents(reply) != refused[index].contents) ++counts_.unexplained;
  });
}

}  // namespace cuckood::cli
