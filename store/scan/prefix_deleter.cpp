#include "store/scan/prefix_deleter.hpp"

#include <algorithm>

namespace cuckood::store {

std::uint64_t PrefixDeleter::add(const std::vector<KeySet>& keys) {
  waiting_.insert(keys.begin(), keys.end());
  const std::uint64_t number = ++started_;
  engine_.shared().wakeup.signal();
  return number;
}

std::optional<std::uint64_t> PrefixDeleter::start(const std::vector<KeySet>& keys) {
  for (const KeySet& each : keys) before_start(each);
  const std::scoped_lock lock{mutex_};
  if (started_ - finished_ >= kMostInProgress) return std::nullopt;
  return add(keys);
}

// However many of these wait, they are the same few sets.
std::uint64_t PrefixDeleter::start_flush(const TenantMap& map, const TenantSet& tenants) {
  const std::vector<KeySet> keys = map.keys_of(tenants);
  for (const KeySet& each : keys) before_start(each);
  const std::scoped_lock lock{mutex_};
  waiting_flushes_ |= tenants;
  return add(keys);
}

std::vector<KeySet> PrefixDeleter::in_progress() {
  const std::scoped_lock lock{mutex_};
  std::vector<KeySet> all;
  std::ranges::set_union(in_pass_, waiting_, std::back_inserter(all));
  return all;
}

bool PrefixDeleter::is_doomed(std::string_view key) const {
  return starts_with_any(key, prefixes_) ||
         std::ranges::any_of(with_exceptions_, [&](auto& keys) { return keys.contains(key); });
}

bool PrefixDeleter::step(Now /*now*/) {
  if (!pass_) {
    if (started_ == finished_ || (tier != nullptr && !tier->has_room_for_rules())) return false;
    begin_pass();
  }
  pass_->change_step([this](Shard& shard, PageId page, std::size_t from) {
    erase_keys(shard, page, from, std::bind_front(&PrefixDeleter::is_doomed, this));
  });
  if (moves_of_keys_ && moves_of_keys_ != engine_.shared().tenants.moves) {
    moves_of_keys_.reset();
    pass_.emplace(engine_.shards());
  }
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
  in_pass_ = std::exchange(waiting_, {});
  flushed_ = std::exchange(waiting_flushes_, {});
  last_in_pass_ = started_;
  lock.unlock();

  const Tenants& tenants = engine_.shared().tenants;
  moves_of_keys_ = tenants.moves;
  if (moves_of_keys_ != tenants.sorted) moves_of_keys_.reset();
  TenantSet owners;
  for (const KeySet& keys : in_pass_) {
    keys.exceptions.empty() ? prefixes_.push_back(keys.prefix) : with_exceptions_.push_back(keys);
    owners |= tenants.map()->owners_of(keys);
    if (tier != nullptr) tier->begin_deleting(keys);
  }
  keep_shortest(prefixes_);
  pass_.emplace(engine_.shards(), moves_of_keys_ ? owners : kAllTenants);
}

void PrefixDeleter::finish_pass() {
  pass_.reset();
  prefixes_.clear();
  with_exceptions_.clear();
  for (const KeySet& keys : in_pass_) {
    if (tier != nullptr) tier->finish_deleting(keys);
  }
  if (flushed_.any()) engine_.forget(flushed_);
  std::unique_lock lock{mutex_};
  in_pass_.clear();
  lock.unlock();
  finished_ = last_in_pass_;
  progress.notify();
}

void PrefixDeleter::add_to(Stats& stats) {
  const std::uint64_t finished = finished_;
  stats["prefix_deletes_active"] = started_ - finished;
}

}  // namespace cuckood::store
