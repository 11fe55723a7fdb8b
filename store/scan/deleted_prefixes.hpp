#pragma once

#include <bitset>
#include <map>
#include <string>
#include <vector>

#include "store/base/key.hpp"
#include "store/base/key_set.hpp"
#include "store/memory/page_pool.hpp"

namespace cuckood::store {

// Where the keys are not at hand, as on a disk, deleting a prefix leaves a rule: items with that
// prefix that lie before some position are dead. Thread-safe.
class DeletedPrefixes {
 public:
  explicit DeletedPrefixes(PagePool& pool) : pool_{pool} {}

  // Until finish(), the rule is for all positions.
  void begin(const KeySet& keys);
  void finish(const KeySet& keys, std::uint64_t position);
  void add(const KeySet& keys, std::uint64_t position) { begin(keys), finish(keys, position); }

  [[nodiscard]] bool covers(std::string_view key, std::uint64_t position) const;

  // The number of calls to finish() so far.
  [[nodiscard]] std::uint64_t finished() const;
  // These are for rules whose records have gone: those of so many calls, or up to a position.
  void forget_finished(std::uint64_t calls);
  void forget_up_to(std::uint64_t position);

  [[nodiscard]] std::size_t size() const { return size_; }
  // By their share of the memory: whether it is worth reading the disk to be rid of them, and
  // whether new ones should wait for that.
  [[nodiscard]] bool are_many() const { return bytes_ >= pool_.limit_bytes() / 64; }
  [[nodiscard]] bool are_too_many() const { return bytes_ >= pool_.limit_bytes() / 8; }
  [[nodiscard]] std::vector<std::pair<KeySet, std::uint64_t>> list() const;

 private:
  // A prefix alone stands before all the sets that have it.
  struct Order {
    using is_transparent = void;
    bool operator()(const KeySet& one, const KeySet& other) const { return one < other; }
    bool operator()(const KeySet& one, std::string_view prefix) const {
      return one.prefix < prefix;
    }
  };
  struct Rule {
    std::uint64_t position = UINT64_MAX;
    std::uint64_t number = UINT64_MAX;
  };

  void forget(std::uint64_t Rule::* measure, std::uint64_t most);
  void charge(std::ptrdiff_t bytes);

  PagePool& pool_;
  std::atomic<std::size_t> size_{0};
  std::atomic<std::size_t> bytes_{0};
  mutable SpinMutex mutex_;  // Guards the rest.
  std::map<KeySet, Rule, Order> rules_;
  std::bitset<kMaxKeyBytes + 1> lengths_;  // Of their prefixes, and perhaps of earlier ones.
  std::uint64_t finished_ = 0;
};

}  // namespace cuckood::store
