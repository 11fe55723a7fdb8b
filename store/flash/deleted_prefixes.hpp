#pragma once

#include <bitset>
#include <map>
#include <string>
#include <vector>

#include "store/base/key.hpp"
#include "store/memory/page_pool.hpp"

namespace cuckood::store {

// The disk's index has no keys, so deleting a prefix leaves a rule: records with that prefix that
// lie before some position in the log are dead. Thread-safe.
class DeletedPrefixes {
 public:
  // Those in progress may come on top of this.
  static constexpr std::size_t kMostRules = 4096;

  explicit DeletedPrefixes(PagePool& pool) : pool_{pool} {}

  // Until finish(), the rule is for all positions.
  void begin(const std::string& prefix);
  void finish(const std::string& prefix, std::uint64_t position);

  [[nodiscard]] bool covers(std::string_view key, std::uint64_t position) const;

  // The number of calls to finish() so far.
  [[nodiscard]] std::uint64_t finished() const;
  // These are for rules whose records have gone: those of so many calls, or up to a position.
  void forget_finished(std::uint64_t calls);
  void forget_up_to(std::uint64_t position);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::vector<std::pair<std::string, std::uint64_t>> list() const;

 private:
  struct Rule {
    std::uint64_t position = UINT64_MAX;
    std::uint64_t number = UINT64_MAX;
  };

  void forget(std::uint64_t Rule::* measure, std::uint64_t most);

  PagePool& pool_;
  std::atomic<std::size_t> size_{0};
  mutable SpinMutex mutex_;  // Guards the rest.
  std::map<std::string, Rule, std::less<>> rules_;
  std::bitset<kMaxKeyBytes + 1> lengths_;  // Of their prefixes, and perhaps of earlier ones.
  std::uint64_t finished_ = 0;
};

}  // namespace cuckood::store
