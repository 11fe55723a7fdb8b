#include "server/session/key_commands.hpp"

namespace cuckood::server {

using protocol::Mode;

protocol::Status KeyCommands::put(const Command& command, store::Entry& entry, store::Value&& value,
                                  std::uint32_t flags, store::Expiry expiry, Result& result) {
  return finish_put(command, entry, entry.store(std::move(value), flags, expiry), result);
}

protocol::Status KeyCommands::finish_put(const Command& command, store::Entry& entry,
                                         bool is_stored, Result& result) {
  if (!is_stored) {
    ++counts_["store_no_memory"];
    return Status::kOutOfMemory;
  }
  if (command.new_cas) entry.set_cas(*command.new_cas);
  result.cas = cas_of(entry);
  result.size = entry.item().value_size();
  return Status::kOk;
}

protocol::Status KeyCommands::replace(const Command& command, store::Entry& entry,
                                      store::Value&& value, Result& result) {
  if (command.cas) {
    if (!entry.found()) {
      ++counts_["cas_misses"];
      return Status::kNotFound;
    }
    const bool differs = cas_differs(command, entry);
    const bool is_late =
        differs && command.invalidates && *command.cas != 0 && *command.cas < cas_of(entry);
    ++(differs && !is_late ? counts_["cas_badval"] : counts_["cas_hits"]);
    if (is_late) {
      // It is better than nothing, but someone must still bring the newer value.
      const bool claimed = entry.item().marks().claimed;
      const Status status =
          put(command, entry, std::move(value), command.flags, entry.item().expiry(), result);
      entry.set_marks({.fetched = entry.item().marks().fetched, .stale = true, .claimed = claimed});
      return status;
    }
    if (differs) return Status::kExists;
  } else if (command.mode == Mode::kAdd ? entry.found() || entry.may_be_elsewhere()
                                        : command.mode == Mode::kReplace && !entry.found()) {
    return Status::kNotStored;
  }
  const Status status =
      put(command, entry, std::move(value), command.flags, expiry_of(command.ttl), result);
  // A client that meant to replace a value must not go on reading the old one.
  if (status != Status::kOk && entry.found() && command.mode == Mode::kSet && !command.cas)
    entry.erase();
  return status;
}

void KeyCommands::store(const Command& command, const store::Key& key, store::Value&& value,
                        std::size_t reserved_pages) {
  const std::size_t size = value.size();
  Result result{.size = size};
  const auto run = [&](store::Entry& entry) {
    result.status = replace(command, entry, std::move(value), result);
  };
  if (command.joins()) {
    result.status = join(command, key, value, reserved_pages, result);
    if (needs_fetch_) return;
  } else if (!Fetcher::needs_old_item(command)) {
    store_.write(key, now_, run);
  } else if (!with_item(command, key, true, run)) {
    return;
  }
  count_use(key, size);
  ++counts_["cmd_set"];
  ++counts_.tenants[key.tenant]["cmd_set"];
  if (witness_.is_anyone_looking()) [[unlikely]]
    report_store(command, key, result.status, size);
  output_.reply(command, result);
}

void KeyCommands::report_store(const Command& command, const store::Key& key, Status status,
                               std::size_t size) {
  store::Expiry expiry = expiry_of(command.ttl);
  // memcached describes the item that a join has made.
  if (command.joins() && status == Status::kOk) {
    store_.access(key, now_, [&](store::Entry& entry) {
      if (!entry.found()) return;
      expiry = entry.item().expiry();
      size = entry.item().value_size();
    });
  }
  witness_.report_store(command, status, expiry, size);
}

void KeyCommands::refuse_value(const Command& command, const store::Key& key, Status why) {
  ++(why == Status::kTooLarge ? counts_["store_too_large"] : counts_["store_no_memory"]);
  if (command.mode == Mode::kSet && !command.cas) {
    store_.access(key, now_, [](store::Entry& entry) { entry.erase(); });
  }
  if (witness_.is_anyone_looking())
    witness_.report_store(command, why, expiry_of(command.ttl), command.data_size);
  output_.reply(command, {why});
}

protocol::Status KeyCommands::erase(const Command& command, store::Entry& entry) {
  if (!entry.found() || cas_differs(command, entry)) {
    ++counts_["delete_misses"];
    if (entry.found()) return Status::kExists;
    entry.erase();  // For the simulations of larger caches.
    return Status::kNotFound;
  }
  if (command.empties) {
    const std::uint64_t cas = entry.item().cas();
    if (!entry.store({}, command.flags, expiry_of(command.ttl))) return Status::kOutOfMemory;
    entry.set_cas(command.new_cas.value_or(cas));
  }
  if (command.invalidates) {
    if (command.has_ttl) entry.set_expiry(expiry_of(command.ttl));
    entry.set_marks({.fetched = entry.item().marks().fetched, .stale = true});
    command.new_cas ? entry.set_cas(*command.new_cas) : entry.renew_cas();
    return Status::kOk;
  }
  if (!command.empties) entry.erase();
  ++counts_["delete_hits"];
  return Status::kOk;
}

void KeyCommands::erase(const Command& command, const store::Key& key) {
  Result result;
  const auto run = [&](store::Entry& entry) {
    const std::size_t size = entry.found() ? entry.item().value_size() : 0;
    result.status = erase(command, entry);
    if (!witness_.is_anyone_looking()) return;
    const bool is_done = result.status == Status::kOk;
    witness_.report_delete(command,
                           is_done && !command.invalidates ? std::optional{size} : std::nullopt);
    if (is_done && command.invalidates) {
      witness_.report_change(
          key.text, {"invalidate", Status::kOk, entry.item().expiry(), entry.item().value_size()});
    }
  };
  if (!with_item(command, key, command.empties, run)) return;
  count_use(key, 0);
  output_.reply(command, result);
}

}  // namespace cuckood::server
