#pragma once

#include <functional>

#include "tests/simulation/history.hpp"
#include "tests/simulation/memcached.hpp"
#include "tests/simulation/wire.hpp"

namespace cuckood::simulation {

// What the users of a move share.
struct MovingSite {
  World& world;
  Memcached memcached{world};
  History history;
  const std::size_t users = 1 + world.some(6);
  const std::size_t keys = world.pick<std::size_t>({8, 60, 600});
  std::function<std::shared_ptr<Link>()> connect;  // To cuckood. Null if it is refused.
  bool may_use_memcached = true;
  bool excuses_trouble = false;  // Misses and errors, but never an old value.
};

// A client that uses memcached or cuckood. It reads all keys, and writes those that are its own.
class MovingUser {
 public:
  MovingUser(MovingSite& site, std::size_t number) : site_{site}, number_{number} {}

  // Returns whether it did anything.
  bool act();
  void write_own_keys();
  void read_all_keys();
  void leave_memcached();
  [[nodiscard]] bool awaits_reply() const { return !asked_.empty(); }

 private:
  struct Asked {
    Request request;
    History::Time began_at;
    std::vector<History::Write*> writes;
    std::string value_of_token;  // For a cas.
  };

  void choose_address();
  [[nodiscard]] std::string key_of(std::size_t number) const;
  void ask_something();
  void ask(Request::Kind kind, const std::string& key);
  bool exchange_bytes();
  void judge_replies();
  void judge_read(const Asked& asked, const std::string& key,
                  std::optional<std::string_view> value);
  void judge_write(const Asked& asked, const Reply& reply);

  MovingSite& site_;
  World& world_ = site_.world;
  const std::size_t number_;
  bool is_at_memcached_ = false;
  bool is_binary_ = false;
  std::shared_ptr<Link> link_;
  std::string unsent_;
  std::string replies_;
  std::deque<Asked> asked_;
  std::map<std::string, std::pair<std::uint64_t, std::string>> tokens_;  // With their values.
};

}  // namespace cuckood::simulation
