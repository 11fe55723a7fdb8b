#include "store/compression/compression.hpp"

#include <algorithm>

namespace cuckood::store {

Compression::Compression(Engine& engine) : engine_{engine} {
  pay_for_memory();
  shared_.recoder = this;
  engine.add(*this);
  add_training_jobs();
}

// At any priority but the lowest, training doubles the p99 of a worker that shares its core. But on
// busy cores, the lowest gives no dictionary for many seconds, while items are evicted that could
// have fitted. So a standby takes the work that the idle thread has not soon begun.
void Compression::add_training_jobs() {
  using namespace std::chrono_literals;
  const auto train = [this] {
    const auto has_trained = [](const auto& learner) { return learner->trainer().train(); };
    if (std::ranges::none_of(learners_.all(), has_trained)) return false;
    shared_.wakeup.signal();
    return true;
  };
  const auto train_if_core_is_free = [this, train] {
    const auto is_due = [](const auto& learner) { return learner->trainer().is_due(); };
    for (const auto until = processor_time() + 5ms; processor_time() < until;) {
      if (std::ranges::none_of(learners_.all(), is_due)) return false;
    }
    return train();
  };
  engine_.add(Job{.name = "training-busy",
                  .has_work = learners_.training.has_work_for_standby,
                  .step = train,
                  .delay = 100ms});
  engine_.add(Job{"training", learners_.training.has_work, train_if_core_is_free, SCHED_IDLE});
}

void Compression::note_large_value(std::size_t shard, Hash hash, const Item& item, Now now) {
  const PagePool& pool = shared_.pool;
  auto& values = backlogs_[shard].large_values;
  const std::size_t most_live = pool.limit_pages() / backlogs_.size();
  if (values.size() > 2 * most_live) {
    // A page that has been used again is no longer that value's.
    std::erase_if(values, [&](const Backlog::LargeValue& value) {
      return pool[value.chain].opened_at != value.chain_opened_at;
    });
    while (values.size() > most_live) values.pop_front();
  }
  values.push_back({hash, item.chain(), item.tail_size, now.tick, pool[item.chain()].opened_at});
}

void Compression::note_change(std::size_t shard, const ItemLog& log) {
  auto& [values, oldest, has_pages] = backlogs_[shard];
  if (log.pages() == 0) values.clear();
  if (const Tick tick = values.empty() ? kNeverTick : values.front().stored_at; tick != oldest)
    oldest = tick;
  if (const bool has = log.has_pages_to_recode(); has != has_pages) has_pages = has;
  // Waking the thread costs a writer as much as ten writes. It also looks by itself now and then.
  constexpr Stamp kPagesPerWakeup = 16;
  if (has_pages && shared_.pool.stamp() >= woken_at_ + kPagesPerWakeup) {
    woken_at_ = shared_.pool.stamp();
    shared_.wakeup.signal();
  }
}

void Compression::forget(const TenantSet& tenants) {
  const std::scoped_lock lock{mutex_};
  if (tenants[pages_.tenant()]) pages_.abandon_page();
  learners_.forget(tenants);
}

void Compression::set_loading(bool is_loading) {
  is_loading_ = is_loading;
  pay_for_memory();
}

void Compression::set_paused(bool is_paused) {
  const std::scoped_lock lock{mutex_};
  is_paused_ = is_paused;
}

DictionaryId Compression::adopt(std::string_view dictionary) {
  const std::scoped_lock lock{mutex_};
  const DictionaryId id = shared_.dictionaries.unused_id();
  if (id == kNoDictionary) return id;
  shared_.dictionaries.set(id, std::make_unique<Dictionary>(std::string{dictionary}));
  adopted_.set(id);
  pay_for_memory();
  return id;
}

void Compression::release_adopted() {
  const std::scoped_lock lock{mutex_};
  adopted_.reset();
}

bool Compression::compress_some(Now now, bool is_in_a_hurry) {
  const std::scoped_lock lock{mutex_};
  const std::uint64_t edges = flush_edges_;
  if (edges % 2 != 0 || is_paused_) return false;
  // Nothing that was learnt before a flush is used for later values.
  if (std::exchange(flush_edges_seen_, edges) != edges) {
    pages_.abandon_page();
    pages_.retire(kNoDictionary);
    learners_.forget(kAllTenants);
    next_stocktaking_ = 0;
  }
  if (!pages_.is_amid_page()) {
    for (const auto& learner : learners_.all()) learner->review(now);
    if (now.tick >= next_stocktaking_) take_stock(now);
  }

  const auto start = std::chrono::steady_clock::now();
  if (is_in_a_hurry) pages_.hurry();
  const bool worked_on_pages = pages_.step(now);
  if (!large_values_.step(now, is_in_a_hurry) && !worked_on_pages) return false;
  time_.add(std::chrono::steady_clock::now() - start);
  pay_for_memory();
  return true;
}

void Compression::pay_for_memory() {
  constexpr std::size_t kTotalsBytes = kDictionaryIds * sizeof(std::size_t);
  std::size_t working_bytes = pages_.memory_bytes() + large_values_.memory_bytes();
  for (const auto& learner : learners_.all()) working_bytes += learner->memory_bytes();
  most_working_bytes_ = std::max(most_working_bytes_, working_bytes);
  const std::size_t bytes = most_working_bytes_ + shared_.dictionaries.memory_bytes() +
                            (shared_.config.readers + 1) * bytes_to_expand() +
                            backlogs_.size() * kTotalsBytes;
  if (bytes == paid_bytes_) return;
  shared_.pool.add_outside_bytes(PagePool::Outside::kBuffers,
                                 static_cast<std::ptrdiff_t>(bytes - paid_bytes_));
  paid_bytes_ = bytes;
}

void Compression::take_stock(Now now) {
  next_stocktaking_ = now.tick + 1;
  const CompressedTotals totals = engine_.compressed_totals();
  drop_or_retire_dictionaries(totals.items_by_dictionary);
  pay_for_memory();
  // The room that is still free will probably go the same way.
  shared_.tenants.gain =
      1 + static_cast<double>(totals.plain_bytes - totals.stored_bytes) /
              static_cast<double>(std::max<std::size_t>(totals.bytes_of_all_items, 1));
  shared_.tenants.resize_policies();
}

// Unless a dictionary is adopted, only a step makes an item name it. So one that has no items gets
// none.
void Compression::drop_or_retire_dictionaries(const std::vector<std::size_t>& items_by_dictionary) {
  std::bitset<kDictionaryIds> needed = adopted_;
  bool has_room = true;
  for (const auto& learner : learners_.all()) {
    needed.set(learner->dictionary());
    has_room = learner->has_room_for_dictionary();
  }
  DictionaryId least_used = kNoDictionary;
  for (DictionaryId id = kDictionaryIds - 1; id != kNoDictionary; --id) {
    if (shared_.dictionaries[id] == nullptr || needed[id]) continue;
    if (items_by_dictionary[id] == 0) {
      shared_.dictionaries.set(id, nullptr);
      if (pages_.retiring() == id) pages_.retire(kNoDictionary);
    } else if (least_used == kNoDictionary ||
               items_by_dictionary[id] < items_by_dictionary[least_used]) {
      least_used = id;
    }
  }
  // Or a few items that are never evicted could end all learning.
  if (!has_room && pages_.retiring() == kNoDictionary) pages_.retire(least_used);
}

void Compression::add_to(Stats& stats) {
  const CompressedTotals totals = engine_.compressed_totals();
  stats["compress_items"] = totals.items;
  stats["compress_saved_bytes"] = totals.plain_bytes - totals.stored_bytes;
  stats["compress_memory_bytes"] = paid_bytes_;
  stats["compress_dictionaries"] = shared_.dictionaries.size();
  stats["compress_trainings"] = learners_.training.trainings;
  if (totals.items != 0) {
    stats.compression_ratio =
        static_cast<double>(totals.plain_bytes) / static_cast<double>(totals.stored_bytes);
  }
  stats.seconds_compressing = time_.seconds();
  stats.seconds_expanding = shared_.dictionaries.expanding.seconds();
  stats.seconds_training = learners_.training.time.seconds();
}

void Compression::reset_counts() {
  time_.reset();
  learners_.training.time.reset();
  learners_.training.trainings = 0;
  shared_.dictionaries.expanding.reset();
}

}  // namespace cuckood::store
