#include "server/session/login.hpp"

#include "server/security/users.hpp"

namespace cuckood::server {

using protocol::Status;

void Login::run(const protocol::Command& command, const Service& service, ThreadCounts& counts,
                Output& output) {
  if (!service.options.needs_login()) return output.reply(command, {Status::kUnknownCommand});
  if (command.verb == protocol::Verb::kListMechanisms) return output.reply(command, {});

  Status status = command.error;
  if (status == Status::kOk && !service.credentials.users()->admits(command.key, command.words)) {
    status = Status::kLoginFailed;
  }
  is_needed_ = has_failed_ = status != Status::kOk;
  ++counts["auth_cmds"];
  if (has_failed_) ++counts["auth_errors"];
  output.reply(command, {status});
}

}  // namespace cuckood::server
