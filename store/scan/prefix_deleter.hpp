#pragma once

#include <string>

#include "store/engine/engine.hpp"
#include "store/scan/scan.hpp"

namespace cuckood::store {

// How a lower tier deletes by prefix.
class PrefixRules {
 public:
  // If not, it signals maintenance when it has.
  [[nodiscard]] virtual bool has_room_for_rules() const = 0;
  // None of its items with the prefix can be found, of those that it takes before the second call.
  virtual void begin_deleting(const std::string& prefix) = 0;
  virtual void finish_deleting(const std::string& prefix) = 0;

 protected:
  ~PrefixRules() = default;
};

// Deletes items by the start of their keys, in the background. One pass over RAM serves all the
// prefixes that were waiting when it began. Thread-safe.
class PrefixDeleter final : private Feature {
 public:
  static constexpr std::size_t kMostInProgress = 1024;

  explicit PrefixDeleter(Engine& engine) : engine_{engine} { engine.add(*this); }

  // The prefix has 1 to kMaxKeyBytes bytes. Returns the deletion's number, or nothing if too many
  // are in progress.
  [[nodiscard]] std::optional<std::uint64_t> start(std::string_view prefix);
  // If so, no item with the prefix that was stored before start() can be found.
  [[nodiscard]] bool is_done(std::uint64_t number) const { return number <= finished_; }
  Signal progress;  // For both.
  [[nodiscard]] std::vector<std::string> in_progress();
  // For when no other thread uses the store.
  void finish_all();

  PrefixRules* tier = nullptr;
  std::function<void(std::string_view prefix)> before_start = [](std::string_view) {};

 private:
  bool step(Now now) override;
  void add_to(Stats& stats) override;
  void begin_pass();
  void finish_pass();

  Engine& engine_;
  std::optional<Scan> pass_;
  std::uint64_t last_in_pass_ = 0;
  std::atomic<std::uint64_t> finished_{0};

  std::mutex mutex_;  // Guards changes to these.
  std::atomic<std::uint64_t> started_{0};
  std::vector<std::string> waiting_;
  std::vector<std::string> prefixes_;  // The pass's in order, less those that start with another.
};

}  // namespace cuckood::store
