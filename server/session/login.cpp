#include "server/session/login.hpp"

#include "server/security/users.hpp"

namespace cuckood::server {

using protocol::Status;

void Login::run(const protocol::Command& command, const Service& service, ThreadCounts& counts,
                Output& output, store::Now now) {
  if (!service.options.needs_login()) return output.reply(command, {Status::kUnknownCommand});
  if (command.verb == protocol::Verb::kListMechanisms) return output.reply(command, {});

  Status status = command.error;
  if (status == Status::kOk && !service.credentials.users()->admits(command.key, command.words)) {
    status = Status::kLoginFailed;
  }
  is_needed_ = has_failed_ = status != Status::kOk;
  ++counts["auth_cmds"];
  if (has_failed_) ++counts["auth_errors"];
  if (status != Status::kLoginFailed) return output.reply(command, {status});
  refused_ = std::make_unique<protocol::Command>(command);
  refused_->key = refused_->words = {};
  refuse_at_ = now.tick + 2;  // The present tick is partly over.
}

}  // namespace cuckood::server
