#pragma once

#include <set>
#include <string>

#include "store/engine/engine.hpp"
#include "store/scan/scan.hpp"

namespace cuckood::store {

// How a lower tier deletes by prefix.
class PrefixRules {
 public:
  // If not, it signals maintenance when it has.
  [[nodiscard]] virtual bool has_room_for_rules() const = 0;
  // None of its items with those keys can be found, of those that it takes before the second call.
  virtual void begin_deleting(const KeySet& keys) = 0;
  virtual void finish_deleting(const KeySet& keys) = 0;

 protected:
  ~PrefixRules() = default;
};

// Deletes items by the start of their keys, in the background. One pass over RAM serves all the
// prefixes that were waiting when it began. Thread-safe.
class PrefixDeleter final : private Feature {
 public:
  static constexpr std::size_t kMostInProgress = 1024;

  explicit PrefixDeleter(Engine& engine) : engine_{engine} { engine.add(*this); }

  // Returns the deletion's number, or nothing if too many are in progress.
  [[nodiscard]] std::optional<std::uint64_t> start(const std::vector<KeySet>& keys);
  // The same for all the keys of some tenants, which is never put off.
  [[nodiscard]] std::uint64_t start_flush(const TenantMap& map, const TenantSet& tenants);
  // If so, no item with such a key that was stored before the start can be found.
  [[nodiscard]] bool is_done(std::uint64_t number) const { return number <= finished_; }
  Signal progress;  // For both.
  [[nodiscard]] std::vector<KeySet> in_progress();
  // For when no other thread uses the store.
  void finish_all();

  PrefixRules* tier = nullptr;
  std::function<void(const KeySet&)> before_start = [](const KeySet&) {};

 private:
  bool step(Now now) override;
  void add_to(Stats& stats) override;
  [[nodiscard]] std::uint64_t add(const std::vector<KeySet>& keys);
  [[nodiscard]] bool is_doomed(std::string_view key) const;
  void begin_pass();
  void finish_pass();

  Engine& engine_;
  std::optional<Scan> pass_;
  // As the pass began, if that lets it leave out the queues of other tenants.
  std::optional<std::uint64_t> moves_of_keys_;
  std::vector<std::string> prefixes_;  // Of the pass's sets that have no exceptions.
  std::vector<KeySet> with_exceptions_;
  TenantSet flushed_;
  std::uint64_t last_in_pass_ = 0;
  std::atomic<std::uint64_t> finished_{0};

  std::mutex mutex_;  // Guards changes to these.
  std::atomic<std::uint64_t> started_{0};
  std::set<KeySet> waiting_;
  TenantSet waiting_flushes_;
  std::set<KeySet> in_pass_;
};

}  // namespace cuckood::store
