#pragma once

#include <deque>

#include "tests/simulation/node.hpp"

namespace cuckood::simulation {

// What the users of one node ask for.
struct Habits {
  explicit Habits(World& world)
      : keys{world.pick<std::size_t>({30, 1000, 10'000})},
        one_large_in{keys == 30 ? 2 : world.pick<std::size_t>({8, 40, 1000})} {}

  const std::size_t keys;
  const std::size_t one_large_in;
};

// A client with one connection at a time. It sends random pipelines, and has each reply judged.
class User {
 public:
  User(World& world, Node& node, const Habits& habits)
      : world_{world}, node_{node}, habits_{habits} {}

  // Sends or reads some bytes, or now and then hangs up. Returns whether it did anything.
  bool act();
  // To be called after each turn that the node gives to any connection.
  void judge_replies();

  [[nodiscard]] bool awaits_reply() const { return !asked_.empty(); }
  [[nodiscard]] bool awaits_login() const {
    return awaits_reply() && asked_.front().kind == Request::Kind::kLogin;
  }

 private:
  [[nodiscard]] bool may_reach(std::string_view key) const {
    return !is_tenant_ || Tenancy::kTenantsKeys.contains(key);
  }
  void connect();
  void ask(Request request);
  [[nodiscard]] Request some_request();
  [[nodiscard]] std::string some_key();
  [[nodiscard]] std::string some_value();
  // Returns whether it is the last part of the first request's reply.
  [[nodiscard]] bool judge(Request& request, const Reply& reply);
  [[nodiscard]] bool judge_keys(Request& request, const Reply& reply);
  [[nodiscard]] bool judge_dump(Request& request, const Reply& reply);

  World& world_;
  Node& node_;
  const Habits habits_;

  std::shared_ptr<Link> link_;
  bool is_binary_ = false;
  bool is_tenant_ = false;
  std::string unsent_;
  std::deque<Request> asked_;
  std::string value_due_;  // What must come next.
  store::Tick asleep_until_ = 0;
  std::uint64_t deleting_since_ = 0;
  std::set<std::string> unlisted_;  // By the dump that is under way.
};

}  // namespace cuckood::simulation
