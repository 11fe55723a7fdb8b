#include "store/scan/deleted_prefixes.hpp"

#include <optional>

namespace cuckood::store {
namespace {

std::ptrdiff_t bytes_of_rule(const KeySet& keys) {
  return 152 + std::ssize(keys.encoded()) + 48 * std::ssize(keys.exceptions);
}

}  // namespace

void DeletedPrefixes::begin(const KeySet& keys) {
  std::unique_lock lock{mutex_};
  const bool is_new = rules_.insert_or_assign(keys, Rule{}).second;
  lengths_.set(keys.prefix.size());
  size_ = rules_.size();
  lock.unlock();
  if (is_new) charge(bytes_of_rule(keys));
}

void DeletedPrefixes::charge(std::ptrdiff_t bytes) {
  bytes_ += bytes;
  pool_.add_outside_bytes(PagePool::Outside::kOther, bytes);
}

void DeletedPrefixes::finish(const KeySet& keys, std::uint64_t position) {
  const std::scoped_lock lock{mutex_};
  if (const auto rule = rules_.find(keys); rule != rules_.end())
    rule->second = {position, ++finished_};
}

bool DeletedPrefixes::covers(std::string_view key, std::uint64_t position) const {
  if (size_ == 0) return false;
  const std::scoped_lock lock{mutex_};
  for (std::size_t length = 0; length <= std::min(key.size(), kMaxKeyBytes); ++length) {
    if (!lengths_[length]) continue;
    const std::string_view prefix = key.substr(0, length);
    for (auto rule = rules_.lower_bound(prefix);
         rule != rules_.end() && rule->first.prefix == prefix; ++rule) {
      if (position < rule->second.position && rule->first.contains(key)) return true;
    }
  }
  return false;
}

std::uint64_t DeletedPrefixes::finished() const {
  const std::scoped_lock lock{mutex_};
  return finished_;
}

void DeletedPrefixes::forget_finished(std::uint64_t calls) { forget(&Rule::number, calls); }

void DeletedPrefixes::forget_up_to(std::uint64_t position) { forget(&Rule::position, position); }

void DeletedPrefixes::forget(std::uint64_t Rule::* measure, std::uint64_t most) {
  // Workers wait for the lock, and there may be millions.
  constexpr std::size_t kRulesPerSlice = 256;
  std::ptrdiff_t bytes = 0;
  for (std::optional<KeySet> next = KeySet{}; next;) {
    const std::scoped_lock lock{mutex_};
    auto rule = rules_.lower_bound(*next);
    for (std::size_t seen = 0; seen < kRulesPerSlice && rule != rules_.end(); ++seen) {
      const bool goes = rule->second.*measure <= most;
      if (goes) bytes += bytes_of_rule(rule->first);
      rule = goes ? rules_.erase(rule) : std::next(rule);
    }
    size_ = rules_.size();
    next = rule == rules_.end() ? std::nullopt : std::optional{rule->first};
  }
  if (bytes != 0) charge(-bytes);
}

std::vector<std::pair<KeySet, std::uint64_t>> DeletedPrefixes::list() const {
  const std::scoped_lock lock{mutex_};
  std::vector<std::pair<KeySet, std::uint64_t>> all;
  all.reserve(rules_.size());
  for (const auto& [keys, rule] : rules_) all.emplace_back(keys, rule.position);
  return all;
}

}  // namespace cuckood::store
