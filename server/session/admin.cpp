#include "server/session/admin.hpp"

#include "server/os/log.hpp"
#include "server/report/stats.hpp"
#include "server/session/move_errands.hpp"

namespace cuckood::server {
namespace {

using protocol::Cursor;
using protocol::Status;
using protocol::Verb;

// Whoever follows either must know that many items have gone.
constexpr protocol::WatchKinds kAnyChanges = protocol::kMutations | protocol::kDeletions;

// Of a prefix, which may have to wait before it can start, or of all of some tenants' keys.
class AwaitedDeletion final : public Pending {
 public:
  AwaitedDeletion(Service& service, const protocol::Command& command, const Rights& rights,
                  const Waker& wake)
      : deleter_{service.store.prefix_deleter()},
        listener_{deleter_.progress, wake},
        command_{command},
        prefix_{command.key},
        keys_{rights.tenants->keys_of(rights.writes, prefix_)},
        number_{command.verb == Verb::kFlush ? deleter_.start_flush(*rights.tenants, rights.writes)
                                             : deleter_.start(keys_)} {}

  // Those who may read some of the keys.
  [[nodiscard]] Watchers::Audience audience() const {
    return [this](const Rights& rights) {
      return std::ranges::any_of(keys_, [&](const store::KeySet& keys) {
        return (rights.tenants->owners_of(keys) & rights.reads).any();
      });
    };
  }

  store::Wait wait(store::Now /*now*/) override {
    if (!number_) number_ = deleter_.start(keys_);
    return number_ && deleter_.is_done(*number_) ? std::nullopt : store::kUntilWoken;
  }
  bool step(Turn& turn) override {
    turn.output.reply(command_, {});
    return false;
  }
  [[nodiscard]] bool can_be_packed(bool /*has_memory_to_spare*/) const override { return !number_; }
  void pack(Luggage& luggage) override {
    luggage.read_again(
        fmt::format("delete_prefix {}{}\r\n", prefix_, command_.quiet ? " noreply" : ""));
  }
  // Deletions end in order, and one pass may do both.
  [[nodiscard]] bool is_covered_by(const protocol::Command& next) const override {
    return number_ && command_.quiet && next.verb == Verb::kDeletePrefix;
  }

 private:
  store::PrefixDeleter& deleter_;
  const store::Signal::Listener listener_;
  const protocol::Command command_;
  const std::string prefix_;
  const std::vector<store::KeySet> keys_;
  std::optional<std::uint64_t> number_;
};

Status reload(Credentials& credentials) {
  if (!credentials.has_files()) return Status::kNothingToReload;
  return credentials.reload() ? Status::kOk : Status::kReloadFailed;
}

Status may_dump(protocol::Mode format, const Options& options, const Output& output) {
  if (format == protocol::Mode::kCachedump) {
    return options.allows_dumps ? Status::kOk : Status::kCachedumpDisabled;
  }
  const bool keys_only = format == protocol::Mode::kKeyDump;
  if (!options.allows_dumps)
    return keys_only ? Status::kKeyDumpDisabled : Status::kMetadumpDisabled;
  if (!output.empty()) return keys_only ? Status::kKeyDumpInPipeline : Status::kMetadumpInPipeline;
  return Status::kOk;
}

}  // namespace

AdminCommands::Outcome AdminCommands::answer(const Command& command, Status status) {
  output_.reply(command, {status});
  return {.closes = command.closes || command.verb == Verb::kQuit};
}

AdminCommands::Outcome AdminCommands::miss(Command command) {
  command.verb = Verb::kGet;
  return answer(command, Status::kNotFound);
}

AdminCommands::Outcome AdminCommands::flush(const Command& command) {
  ++counts_["cmd_flush"];
  if (!service_.options.allows_flush) return answer(command, Status::kFlushDisabled);
  if (command.is_narrowed) return flush_tenants(command);
  // Unlike an item's expiry, this is rounded down: who waits out the delay must find it done.
  const std::int64_t delay = std::max<std::int64_t>(command.ttl, 0);
  const store::Expiry when =
      delay > protocol::kLongestLifetime
          ? store::Expiry::on_date(delay)
          : store::Expiry::at_tick(now_.tick + delay * store::kTicksPerSecond);
  when.has_passed(now_) ? service_.store.flush() : service_.store.flush_at(when);

  service_.audit.record("flush_all", delay == 0 ? "" : std::to_string(delay), client_, now_);
  const auto everyone = [](const Rights&) { return true; };
  service_.watchers.report(kAnyChanges, everyone, [&](Cursor& out) {
    out << "flush_all delay=" << when.seconds_left(now_).value_or(0) << " cfd=" << client_.socket();
  });
  return answer(command, Status::kOk);
}

AdminCommands::Outcome AdminCommands::flush_tenants(const Command& command) {
  auto deletion = std::make_unique<AwaitedDeletion>(service_, command, client_.rights(), wake_);
  service_.audit.record("flush_all of a tenant", "", client_, now_);
  service_.watchers.report(kAnyChanges, deletion->audience(), [&](Cursor& out) {
    out << "flush_all delay=0 cfd=" << client_.socket();
  });
  return {std::move(deletion)};
}

AdminCommands::Outcome AdminCommands::delete_prefix(const Command& command) {
  if (!service_.options.allows_flush) return answer(command, Status::kPrefixDeleteDisabled);
  auto deletion = std::make_unique<AwaitedDeletion>(service_, command, client_.rights(), wake_);
  ++counts_["cmd_delete_prefix"];
  service_.audit.record("delete_prefix", in_quotes(command.key), client_, now_);
  service_.watchers.report(kAnyChanges, deletion->audience(), [&](Cursor& out) {
    protocol::write_uri_encoded(out << "delete_prefix key=", command.key);
    out << " cfd=" << client_.socket();
  });
  return {std::move(deletion)};
}

AdminCommands::Outcome AdminCommands::set_memory_limit(const Command& command) {
  const std::size_t bytes = command.amount * kMebibyte;
  if (!service_.options.allows_flush && bytes < service_.memory.asked_bytes())
    return answer(command, Status::kShrinkingDisabled);
  if (!service_.memory.ask_for(bytes)) return answer(command, Status::kMemoryLimitUnavailable);
  service_.audit.record("cache_memlimit", std::to_string(command.amount), client_, now_);
  return answer(command, Status::kOk);
}

AdminCommands::Outcome AdminCommands::move(const Command& command) {
  using enum protocol::Mode;
  if (service_.move == nullptr) return answer(command, Status::kNoMove);
  if (command.mode != kMoveStatus) {
    service_.audit.record(command.mode == kMoveCutOver ? "move cut_over"
                          : command.mode == kMoveBack  ? "move back"
                                                       : "move finish",
                          command.is_forced ? "force" : "", client_, now_);
  }
  return {give_order(service_, command, wake_)};
}

AdminCommands::Outcome AdminCommands::stats(const Command& command) {
  if (command.key == "conns") return {list_connections(service_, command)};
  if (command.key == "prefixes") {
    if (!service_.options.allows_dumps) return answer(command, Status::kPrefixesDisabled);
    return {list_prefixes(service_, command, client_.rights(), wake_)};
  }
  if (command.key == "reset") {
    service_.counts.reset();
    service_.store.reset_counts();
    service_.read_keys.clear();
    service_.detail.clear();
    service_.watchers.reset_counts();
    return answer(command, Status::kOk);
  }
  const auto list = stats_of_group(command.key, service_, client_.rights(), now_);
  if (!list) return answer(command, Status::kUnknownStats);
  for (const Stat& stat : *list) {
    output_.extend_to(protocol::write_stat(output_.end(), command, stat.name, stat.value_text()));
  }
  output_.extend_to(protocol::write_listing_end(output_.end(), command));
  return {};
}

AdminCommands::Outcome AdminCommands::detail(const Command& command) {
  if (!service_.options.allows_dumps) return answer(command, Status::kDetailDisabled);
  if (command.error != Status::kOk) return answer(command, command.error);
  if (command.mode == protocol::Mode::kDetailDump) return {list_detail(service_, command)};
  service_.detail.is_on = command.mode == protocol::Mode::kDetailOn;
  return answer(command, Status::kOk);
}

AdminCommands::Outcome AdminCommands::watch(const Command& command) {
  if (!service_.options.allows_watching) return answer(command, Status::kWatchDisabled);
  auto watcher =
      service_.watchers.add(client_, static_cast<protocol::WatchKinds>(command.amount), wake_);
  if (!watcher) return answer(command, Status::kTooManyWatchers);
  output_.reply(command, {});
  return {list_events(std::move(watcher))};
}

AdminCommands::Outcome AdminCommands::dump(const Command& command) {
  const Status status = may_dump(command.mode, service_.options, output_);
  if (status != Status::kOk) return answer(command, status);
  output_.extend_to(protocol::write_listing_start(output_.end(), command));
  return {list_items(service_, command, client_.rights(), wake_)};
}

AdminCommands::Outcome AdminCommands::shut_down(const Command& command) {
  if (!service_.options.allows_shutdown) return answer(command, Status::kShutdownDisabled);
  if (command.error != Status::kOk) return answer(command, command.error);
  service_.audit.record("shutdown", "", client_, now_);
  client_.is_at_old_address ? service_.handover.shut_predecessor_down()
                            : service_.request_shutdown();
  return {.closes = true};
}

AdminCommands::Outcome AdminCommands::run(const Command& command) {
  if (command.error == Status::kDenied) ++counts_["access_denied"];
  // clang-format off
  switch (command.verb) {
    case Verb::kHiddenGet: return miss(command);
    case Verb::kIgnore: return {.closes = command.closes};
    case Verb::kStats: return stats(command);
    case Verb::kDetail: return detail(command);
    case Verb::kWatch: return watch(command);
    case Verb::kFlush: return flush(command);
    case Verb::kDeletePrefix: return delete_prefix(command);
    case Verb::kMemoryLimit: return set_memory_limit(command);
    case Verb::kMove: return move(command);
    case Verb::kDump: return dump(command);
    case Verb::kShutdown: return shut_down(command);
    case Verb::kReload: return answer(command, reload(service_.credentials));
    case Verb::kVerbosity: set_verbosity(command.amount); break;
    case Verb::kDiskItemSize: service_.store.set_least_item_bytes_on_disk(command.amount); break;
    default: break;  // The rest are only a reply.
  }
  // clang-format on
  return answer(command, command.error);
}

}  // namespace cuckood::server
