#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <vector>

#include "tests/simulation/world.hpp"

namespace cuckood::simulation {

// Judges reads by when the requests began and ended, for runs in which the order of the commands
// cannot be seen. Only one user writes each key, apart from flushes.
class History {
 public:
  using Time = std::uint64_t;
  static constexpr Time kNever = UINT64_MAX;

  struct Write {
    std::size_t user;
    std::optional<std::string> value;  // Nothing for a deletion.
    Time began_at;
    Time ended_at = kNever;  // So it stays if the user never learns the outcome.
    bool has_failed = false;
    bool may_be_forgotten = false;
  };
  struct Read {
    std::size_t user;
    Time began_at;
  };

  [[nodiscard]] Time now() { return ++time_; }
  Write& begin(const std::string& key, std::size_t user, std::optional<std::string> value) {
    return writes_of(key).emplace_back(user, std::move(value), now());
  }

  // The writes that the key may have held at some time during the read, which is now ending.
  [[nodiscard]] std::vector<const Write*> candidates(const std::string& key, Read read) {
    const auto precedes = [](const Write& write, std::size_t user, Time began_at) {
      return write.ended_at < began_at ||
             (write.ended_at != kNever && write.user == user && write.began_at < began_at);
    };
    std::vector<const Write*> found;
    const std::deque<Write>& writes = writes_of(key);
    for (const Write& write : writes) {
      const auto replaces = [&](const Write& later) {
        return !later.has_failed && precedes(write, later.user, later.began_at) &&
               precedes(later, read.user, read.began_at);
      };
      const bool is_still_to_come = write.user == read.user && write.began_at >= read.began_at;
      if (!write.has_failed && !is_still_to_come &&
          std::ranges::none_of(writes.rbegin(), writes.rend(), replaces))
        found.push_back(&write);
    }
    return found;
  }

  // Of each key that a write has been tried on since then, all that it has held may be gone.
  void allow_forgetting(Time since) {
    for (auto& [key, writes] : keys_) {
      if (std::ranges::none_of(writes, [&](const Write& each) { return each.ended_at > since; }))
        continue;
      for (Write& write : writes) write.may_be_forgotten = true;
    }
  }

 private:
  std::deque<Write>& writes_of(const std::string& key) {
    return keys_.try_emplace(key, std::deque<Write>{{SIZE_MAX, std::nullopt, 0, 0}}).first->second;
  }

  Time time_ = 0;
  std::map<std::string, std::deque<Write>> keys_;
};

}  // namespace cuckood::simulation
