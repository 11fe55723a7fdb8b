#pragma once

#include <set>

#include "store/base/key_set.hpp"
#include "tests/simulation/wire.hpp"
#include "tests/simulation/world.hpp"

namespace cuckood::simulation {

// What one server should hold, as a plain map. It is given replies in the order in which their
// commands ran, and throws at one that is wrong.
//
// A cache may forget, so a miss is never wrong in itself. But each item that is found to have gone
// is counted, and the server must have owned up to as many.
class Model {
 public:
  explicit Model(World& world) : world_{world} {}

  // For a command on one key, or a flush. Returns the value that must follow, if one does.
  std::string judge(const Request& request, const Reply& reply);
  // For a key that a listing or a multi-get has passed over, at some time since that count.
  void judge_absence(const std::string& key, std::uint64_t since);
  void judge_listed(const std::string& key, std::uint64_t since);

  // Items with those keys go at some time between these two.
  void begin_deleting(const store::KeySet& keys) { deletions_.emplace(++changes_, keys); }
  void finish_deleting(std::uint64_t begun_at);
  void finish_all_deleting();
  // After a fault that may have lost any item. A restart may have lost the count of CAS values too.
  void doubt_items();
  void doubt_everything();
  void clear();

  [[nodiscard]] std::uint64_t changes() const { return changes_; }
  [[nodiscard]] std::vector<std::string> keys() const;
  // One that the key has or has had.
  [[nodiscard]] std::uint64_t last_cas(const std::string& key) { return keys_[key].last_cas; }

  bool excuses_losses = false;
  std::uint64_t items_lost = 0;
  std::uint64_t unfounded_refusals = 0;  // Only a read that was late excuses one.
  std::size_t largest_value_bytes = 0;

 private:
  struct Item {
    std::string value;
    std::uint32_t flags;
    store::Tick expires_at;  // It may last half a second longer.
    std::uint64_t written_at;
    std::optional<std::uint64_t> cas;  // Once it has been seen.
    bool may_have_gone = false;
  };
  struct Key {
    std::optional<Item> item;
    std::uint64_t changed_at = 0;
    std::uint64_t last_cas = 0;
  };

  [[nodiscard]] Key& find(const std::string& name);
  [[nodiscard]] store::Tick after(std::uint32_t seconds) const;
  void write(Key& key, std::string value, std::uint32_t flags, store::Tick expires_at);
  void erase(Key& key);
  void note_missing(const std::string& name, Key& key);
  void judge_store(const Request& request, const Reply& reply, Key& key);
  void judge_facts(const std::string& name, const Reply& reply, Key& key);

  World& world_;
  std::map<std::string, Key> keys_;
  std::uint64_t changes_ = 0;
  std::map<std::uint64_t, store::KeySet> deletions_;  // By when they began.
  store::Tick flush_at_ = store::kNeverTick;
};

}  // namespace cuckood::simulation
