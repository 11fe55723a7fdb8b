#pragma once

#include <memory>
#include <utility>

#include "server/service/service.hpp"
#include "server/session/output.hpp"

namespace cuckood::server {

// Whether one connection may use the cache.
class Login {
 public:
  explicit Login(const Options& options) : is_needed_{options.needs_login()} {}

  [[nodiscard]] bool is_needed() const { return is_needed_; }

  // Runs a kLogin or a kListMechanisms. A login that fails undoes an earlier one.
  void run(const protocol::Command& command, const Service& service, ThreadCounts& counts,
           Output& output, store::Now now);

  // The reply to a wrong password is held back, so that guessing is slow. A right one never waits.
  [[nodiscard]] bool owes_refusal() const { return refused_ != nullptr; }
  [[nodiscard]] bool is_refusal_due(store::Now now) const {
    return owes_refusal() && now.tick >= refuse_at_;
  }
  void send_refusal(Output& output) {
    output.reply(*std::exchange(refused_, nullptr), {protocol::Status::kLoginFailed});
  }

  // Whether a login has failed since the last call.
  [[nodiscard]] bool take_failure() { return std::exchange(has_failed_, false); }

 private:
  bool is_needed_;
  bool has_failed_ = false;
  std::unique_ptr<protocol::Command> refused_;  // Its views are not kept.
  store::Tick refuse_at_ = 0;
};

}  // namespace cuckood::server
