#pragma once

#include "server/session/pending.hpp"

namespace cuckood::server {

// Gets the items that one session's commands need, when they are not in RAM.
class Fetcher {
 public:
  [[nodiscard]] static bool needs_old_item(const protocol::Command& command) {
    return command.verb != protocol::Verb::kStore || command.mode != protocol::Mode::kSet ||
           command.cas;
  }
  [[nodiscard]] static store::Wanted wanted_by(const protocol::Command& command,
                                               const store::Key& key);

  // `wake` must outlive it.
  Fetcher(store::Store& store, const store::Waker& wake) : store_{store}, wake_{wake} {}

  // For the first key's command, and those that follow it. When the wait is over, run them again.
  [[nodiscard]] std::unique_ptr<Pending> fetch(std::span<const store::Wanted> keys, store::Now now);
  void note_command_done() { attempts_ = 0; }
  // For when the client has been answered.
  void clear() { last_.reset(); }

  // These are under the key's lock. The first says whether the command can go on, though its item
  // may be elsewhere: the last fetch may have brought a stand-in, or have given up.
  [[nodiscard]] bool settle(const protocol::Command& command, const store::Key& key,
                            store::Entry& entry, store::Now now);
  // True once for each key that was fetched.
  [[nodiscard]] bool take(const store::Key& key) { return last_ && last_->take(key); }

 private:
  store::Store& store_;
  const store::Waker& wake_;
  std::unique_ptr<store::Fetch> last_;
  unsigned attempts_ = 0;
};

}  // namespace cuckood::server
