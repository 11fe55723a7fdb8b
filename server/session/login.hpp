#pragma once

#include <memory>
#include <utility>

#include "server/service/service.hpp"
#include "server/session/pending.hpp"

namespace cuckood::server {

// Whether one connection may use the cache.
class Login {
 public:
  explicit Login(const Options& options) : is_needed_{options.needs_login()} {}

  [[nodiscard]] bool is_needed() const { return is_needed_; }

  // For a client that logged in to the server before this one.
  void take_as_done() { is_needed_ = false; }

  // Runs a kLogin or a kListMechanisms. A login that fails undoes an earlier one.
  [[nodiscard]] std::unique_ptr<Pending> run(const protocol::Command& command,
                                             const Service& service, Client& client,
                                             ThreadCounts& counts, Turn& turn);
  // Whether a login has failed since the last call.
  [[nodiscard]] bool take_failure() { return std::exchange(has_failed_, false); }

 private:
  bool is_needed_;
  bool has_failed_ = false;
};

}  // namespace cuckood::server
