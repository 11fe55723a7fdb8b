#include "server/session/screening.hpp"

#include <algorithm>

namespace cuckood::server {
namespace {

using protocol::Command;
using protocol::Status;
using protocol::Verb;

bool may_change(const Command& command) {
  return command.may_change_item() || command.recache_ttl != 0;
}

// Each of these shows only the user's tenants, or nothing of any.
bool is_narrowed(std::string_view group) {
  constexpr auto kGroups = std::to_array<std::string_view>(
      {"", "tenants", "settings", "items", "sizes", "curve", "hotkeys", "prefixes"});
  return std::ranges::find(kGroups, group) != kGroups.end();
}

bool is_allowed(const Command& command, store::TenantId owner, const Rights& rights) {
  // With no default, the compiler asks about each new verb.
  switch (command.verb) {
    case Verb::kGet:
    case Verb::kStore:
    case Verb::kDelete:
    case Verb::kArithmetic:
    case Verb::kInspect:
      return (may_change(command) ? rights.writes : rights.reads)[owner];
    case Verb::kFlush:
      return rights.writes.any();
    case Verb::kDeletePrefix:
      return !rights.tenants->keys_of(rights.writes, command.key).empty();
    case Verb::kStats:
      return is_narrowed(command.key);
    case Verb::kWatch:
      return (command.amount & protocol::kConnectionEvents) == 0;
    case Verb::kDump:
    case Verb::kNoop:
    case Verb::kEndOfKeys:
    case Verb::kVersion:
    case Verb::kLogin:
    case Verb::kListMechanisms:
    case Verb::kQuit:
    case Verb::kRefuse:
    case Verb::kHiddenGet:
    case Verb::kIgnore:
      return true;
    case Verb::kAcknowledge:
    case Verb::kDetail:
    case Verb::kVerbosity:
    case Verb::kMemoryLimit:
    case Verb::kDiskItemSize:
    case Verb::kMove:
    case Verb::kReload:
    case Verb::kShutdown:
      break;
  }
  return false;
}

}  // namespace

void screen(Command& command, store::TenantId owner, const Rights& rights) {
  if (!is_allowed(command, owner, rights)) {
    // An error amid the keys of a multi-get would put clients out of step.
    const bool is_multi_get = command.dialect == protocol::Dialect::kClassic && command.wants_value;
    const bool is_read = command.verb == Verb::kGet && (is_multi_get || !may_change(command));
    command.refuse(Status::kDenied);
    if (is_read) command.verb = Verb::kHiddenGet;
  } else if (command.verb == Verb::kFlush) {
    command.is_narrowed = true;
    if (command.ttl > 0) command.refuse(Status::kDelayedFlushDenied);
  } else if (command.verb == Verb::kGet && !rights.writes[owner]) {
    command.is_narrowed = true;
  }
}

}  // namespace cuckood::server
