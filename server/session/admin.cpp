#include "server/session/admin.hpp"

#include "server/os/log.hpp"
#include "server/report/stats.hpp"

namespace cuckood::server {
namespace {

using protocol::Command;
using protocol::Status;
using protocol::Verb;

Status flush(const Command& command, Service& service, store::Now now) {
  if (!service.options.allows_flush) return Status::kFlushDisabled;
  // Unlike an item's expiry, this is rounded down: who waits out the delay must find it done.
  const store::Expiry when =
      command.ttl > protocol::kLongestLifetime
          ? store::Expiry::on_date(command.ttl)
          : store::Expiry::at_tick(now.tick +
                                   std::max<std::int64_t>(command.ttl, 0) * store::kTicksPerSecond);
  when.has_passed(now) ? service.store.flush() : service.store.flush_at(when);
  return Status::kOk;
}

Status set_memory_limit(const Command& command, Service& service) {
  const std::size_t bytes = command.amount * kMebibyte;
  // Half of what a start would ask for, since the number of shards can no longer be chosen.
  const bool is_workable = bytes >= service.options.shards * kMinBytesPerShard / 2 &&
                           bytes >= 2 * service.options.max_item_bytes;
  if (!is_workable || !service.store.set_memory_limit(bytes))
    return Status::kMemoryLimitUnavailable;
  log(Level::kInfo, "the memory limit is now {} MB", command.amount);
  return Status::kOk;
}

Status reload(Credentials& credentials) {
  if (!credentials.has_files()) return Status::kNothingToReload;
  return credentials.reload() ? Status::kOk : Status::kReloadFailed;
}

AdminOutcome stats(const Command& command, Service& service, Output& output, store::Now now) {
  if (command.key == "conns") return {list_connections(service, command)};
  if (command.key == "reset") {
    service.counts.reset();
    service.store.reset_counts();
    output.reply(command, {});
  } else if (const auto list = stats_of_group(command.key, service, now)) {
    for (const Stat& stat : *list) {
      output.extend_to(protocol::write_stat(output.end(), command, stat.name, stat.value_text()));
    }
    output.extend_to(protocol::write_listing_end(output.end(), command));
  } else {
    output.reply(command, {Status::kUnknownStats});
  }
  return {};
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

AdminOutcome run_admin(const Command& command, Service& service, ThreadCounts& counts,
                       Output& output, store::Now now) {
  Status status = command.error;
  switch (command.verb) {
    case Verb::kIgnore:
      return {.closes = command.closes};
    case Verb::kStats:
      return stats(command, service, output, now);
    case Verb::kFlush:
      ++counts["cmd_flush"];
      status = flush(command, service, now);
      break;
    case Verb::kVerbosity:
      set_verbosity(command.amount);
      break;
    case Verb::kMemoryLimit:
      status = set_memory_limit(command, service);
      break;
    case Verb::kDiskItemSize:
      if (auto* tier = service.store.flash()) tier->least_item_bytes = command.amount;
      break;
    case Verb::kReload:
      status = reload(service.credentials);
      break;
    case Verb::kDump:
      status = may_dump(command.mode, service.options, output);
      if (status != Status::kOk) break;
      output.extend_to(protocol::write_listing_start(output.end(), command));
      return {list_items(service, command)};
    case Verb::kShutdown:
      if (!service.options.allows_shutdown) status = Status::kShutdownDisabled;
      if (status != Status::kOk) break;
      service.request_shutdown();
      return {.closes = true};
    default:  // The rest are only a reply.
      break;
  }
  output.reply(command, {status});
  return {.closes = command.closes || command.verb == Verb::kQuit};
}

}  // namespace cuckood::server
