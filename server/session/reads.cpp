#include "server/session/key_commands.hpp"

namespace cuckood::server {

namespace {

using protocol::TtlStep;

bool only_touches(const protocol::Command& command) {
  return command.has_ttl && !command.wants_value;
}

}  // namespace

store::Expiry KeyCommands::expiry_of(protocol::Exptime exptime) const {
  if (exptime == 0) return store::Expiry::never();
  if (exptime < 0) return store::Expiry::already();
  if (exptime > protocol::kLongestLifetime) return store::Expiry::on_date(exptime);
  return store::Expiry::after(static_cast<std::uint32_t>(exptime), now_);
}

void KeyCommands::apply_ttl_steps(const Command& command, store::Entry& entry, bool created,
                                  Result& result) {
  for (const TtlStep step : command.ttl_steps) {
    switch (step) {
      case TtlStep::kEnd:
        return;
      case TtlStep::kSet:
        entry.set_expiry(expiry_of(command.ttl));
        break;
      case TtlStep::kSetIfCreated:
        if (created) entry.set_expiry(expiry_of(command.create_ttl));
        break;
      case TtlStep::kClaimIfEndingSoon: {
        const auto left = entry.item().expiry().seconds_left(now_);
        result.won_claim = left && *left < expiry_of(command.recache_ttl).seconds_left(now_);
        break;
      }
      case TtlStep::kReport:
        result.seconds_left = entry.item().expiry().seconds_left(now_).value_or(-1);
        break;
    }
  }
}

std::size_t KeyCommands::answer_hit(const Command& command, const store::Key& key,
                                    store::Entry& entry, bool created) {
  const store::ItemView item = entry.item();
  Result result{.has_value = command.wants_value && (!command.cas || cas_differs(command, entry)),
                .flags = item.flags(),
                .cas = cas_of(entry),
                .size = entry.item().value_size()};
  if (command.ttl_steps[0] != TtlStep::kEnd) apply_ttl_steps(command, entry, created, result);

  // Other dialects cannot be told of a claim, so they must not take it.
  if (command.dialect == protocol::Dialect::kMeta) {
    const auto [fetched, stale, claimed] = item.marks();
    result.was_fetched = fetched;
    result.idle_seconds = now_.seconds_since(item.accessed_at());
    result.is_stale = stale;
    result.was_claimed = claimed;
    result.won_claim = !claimed && !command.is_narrowed && (result.won_claim || created || stale);
    if (result.won_claim) entry.set_marks({fetched, stale, true});
  }
  if (command.is_narrowed) [[unlikely]] {
    if (command.counts_as_read && !fetcher.take(key) && !entry.has_stand_in())
      entry.count_read_for_policy();
  } else if (command.counts_as_read) {
    fetcher.take(key) || entry.has_stand_in() ? entry.count_first_read_in_ram()
                                              : entry.count_read();
  }
  if (!created && !only_touches(command))
    witness_.note_read(key.text, Witness::Read::kFound, result.size);
  if ((created || command.has_ttl) && witness_.is_anyone_looking()) {
    witness_.report_change(key.text,
                           {created ? "add" : "touch", Status::kOk, item.expiry(), result.size});
  }
  ++(command.has_ttl ? counts_["touch_hits"] : counts_["get_hits"]);
  if (!command.has_ttl) ++counts_.tenants[key.tenant]["get_hits"];

  if (!result.has_value) {
    output_.reply(command, result);
    return 0;
  }
  if (item.is_slow_to_read()) [[unlikely]] {
    rest_of_reply_ = std::make_unique<SlowReply>(store_, output_, command, result, item);
  } else {
    output_.reply_with_value(command, result, item);
  }
  return result.size;
}

// Flattened, as the compiler otherwise leaves the lookup and the reply as calls on the hottest
// path.
[[gnu::flatten]] std::unique_ptr<Pending> KeyCommands::get(const Command& command,
                                                           const store::Key& key) {
  const auto answer = [&](store::Entry& entry) -> std::size_t {
    if (entry.found()) return answer_hit(command, key, entry, false);
    entry.count_miss();
    if (!only_touches(command)) {
      witness_.note_read(key.text,
                         entry.was_expired() ? Witness::Read::kExpired : Witness::Read::kMissed);
    }
    if (entry.was_expired()) ++counts_["get_expired"];
    if (command.creates && entry.store({}, 0, store::Expiry::never())) {
      if (command.new_cas) entry.set_cas(*command.new_cas);
      return answer_hit(command, key, entry, true);
    }
    const bool is_touch = command.has_ttl && command.dialect != protocol::Dialect::kMeta;
    ++(is_touch ? counts_["touch_misses"] : counts_["get_misses"]);
    if (!is_touch) ++counts_.tenants[key.tenant]["get_misses"];
    output_.reply(command, {Status::kNotFound});
    return 0;
  };
  std::size_t value_bytes = 0;
  const auto run = [&](store::Entry& entry) { value_bytes = answer(entry); };
  if (!with_item(command, key, command.creates, run)) return nullptr;
  count_use(key, value_bytes);
  if (!rest_of_reply_) return nullptr;
  rest_of_reply_->value.begin();
  return std::move(rest_of_reply_);
}

void KeyCommands::inspect(const Command& command, const store::Key& key) {
  Result result{Status::kNotFound};
  const auto describe = [&](store::Entry& entry) {
    if (!entry.found()) return;
    const store::ItemView item = entry.item();
    result = {.was_fetched = item.marks().fetched,
              .idle_seconds = now_.seconds_since(item.accessed_at()),
              .cas = cas_of(entry),
              .size = item.total_size(),
              .seconds_left = entry.item().expiry().seconds_left(now_).value_or(-1)};
    result.is_on_disk = entry.has_stand_in();
    result.is_compressed = !entry.has_stand_in() && item.encoding().is_compressed();
  };
  if (!with_item(command, key, false, describe)) return;
  ++counts_["cmd_meta"];
  output_.reply(command, result);
}

}  // namespace cuckood::server
