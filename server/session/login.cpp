#include "server/session/login.hpp"

#include "server/security/users.hpp"

namespace cuckood::server {

namespace {

using protocol::Status;

// The reply to a wrong password is held back, so that guessing is slow. A right one never waits.
class DelayedRefusal final : public Pending {
 public:
  DelayedRefusal(const protocol::Command& command, store::Now now)
      : command_{command}, due_{now.tick + 2} {  // The present tick is partly over.
    command_.key = command_.words = {};
  }
  store::Wait wait(store::Now now) override { return now.tick < due_ ? due_ : store::Wait{}; }
  bool step(Turn& turn) override {
    turn.output.reply(command_, {Status::kLoginFailed});
    return false;
  }

 private:
  protocol::Command command_;
  const store::Tick due_;
};

}  // namespace

std::unique_ptr<Pending> Login::run(const protocol::Command& command, const Service& service,
                                    Client& client, ThreadCounts& counts, Turn& turn) {
  const auto answer = [&](Status status) { return turn.output.reply(command, {status}), nullptr; };
  if (!service.options.needs_login()) return answer(Status::kUnknownCommand);
  if (command.verb == protocol::Verb::kListMechanisms) return answer(Status::kOk);

  Status status = command.error;
  if (status == Status::kOk && !service.credentials.users()->admits(command.key, command.words)) {
    status = Status::kLoginFailed;
  }
  if (status != Status::kOk) {
    client.set_user("");
  } else if (!client.try_set_user(command.key, service.access, service.options.max_connections)) {
    status = Status::kTooManyLogins;
    turn.hangs_up = true;
  }
  client.update_rights(service.access);
  is_needed_ = has_failed_ = status != Status::kOk;
  ++counts["auth_cmds"];
  if (has_failed_) ++(turn.hangs_up ? counts["rejected_connections"] : counts["auth_errors"]);
  if (status != Status::kLoginFailed) return answer(status);
  return std::make_unique<DelayedRefusal>(command, turn.now);
}

}  // namespace cuckood::server
