#include "store/scan/prefix_deleter.hpp"

#include <algorithm>

namespace cuckood::store {

std::optional<std::uint64_t> PrefixDeleter::start(std::string_view prefix) {
  before_start(prefix);
  const std::scoped_lock lock{mutex_};
  if (started_ - finished_ >= kMostInProgress) return std::nullopt;
  waiting_.emplace_back(prefix);
  const std::uint64_t number = ++started_;
  engine_.shared().wakeup.signal();
  return number;
}

std::vector<std::string> PrefixDeleter::in_progress() {
  const std::scoped_lock lock{mutex_};
  std::vector<std::string> all = prefixes_;
  all.insert(all.end(), waiting_.begin(), waiting_.end());
  return all;
}

bool PrefixDeleter::step(Now /*now*/) {
  if (!pass_) {
    if (started_ == finished_ || (tier != nullptr && !tier->has_room_for_rules())) return false;
    begin_pass();
  }
  pass_->erase_step(prefixes_);
  if (pass_->done()) finish_pass();
  return true;
}

void PrefixDeleter::finish_all() {
  while (started_ != finished_) {
    if (!pass_) begin_pass();
    step({});
  }
}

// The tier's rule comes first, or an item could come back from there to a shard already passed.
void PrefixDeleter::begin_pass() {
  std::unique_lock lock{mutex_};
  prefixes_ = std::exchange(waiting_, {});
  last_in_pass_ = started_;
  std::ranges::sort(prefixes_);
  const auto covers = [](const auto& kept, const auto& next) { return next.starts_with(kept); };
  prefixes_.erase(std::unique(prefixes_.begin(), prefixes_.end(), covers), prefixes_.end());
  lock.unlock();
  for (const std::string& prefix : prefixes_) {
    if (tier != nullptr) tier->begin_deleting(prefix);
  }
  pass_.emplace(engine_.shards());
}

void PrefixDeleter::finish_pass() {
  pass_.reset();
  for (const std::string& prefix : prefixes_) {
    if (tier != nullptr) tier->finish_deleting(prefix);
  }
  std::unique_lock lock{mutex_};
  prefixes_.clear();
  lock.unlock();
  finished_ = last_in_pass_;
  progress.notify();
}

void PrefixDeleter::add_to(Stats& stats) {
  const std::uint64_t finished = finished_;
  stats["prefix_deletes_active"] = started_ - finished;
}

}  // namespace cuckood::store
