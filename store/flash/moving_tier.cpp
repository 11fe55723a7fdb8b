#include "store/flash/moving_tier.hpp"

#include "store/flash/recall.hpp"

namespace cuckood::store {

std::unique_ptr<Fetch> MovingTier::fetch(std::span<const Wanted> keys, const Waker& wake, Now now) {
  return std::make_unique<Recall>(reader_, keys, wake, now);
}

void MovingTier::freeze() {
  writing_ = reading_ = Work::kNone;
  partition_ = 0;
  ++tier_.freezes_;
  tier_.is_frozen_ = true;
  // Items are appended under a shard's lock, so this waits for the last of them.
  for (const auto& shard : reader_.engine.shards()) const std::scoped_lock lock{shard->mutex};
}

// The successor has written to the log from our head on. With another seed, none of that can pass
// for a record of ours.
void MovingTier::thaw(bool was_lent) {
  writing_ = reading_ = Work::kNone;
  if (was_lent) {
    tier_.clear();
    tier_.seed_ = hash_of("taken back", tier_.seed_);
  }
  tier_.is_frozen_ = false;
  tier_.log_.has_work.signal();
}

bool MovingTier::ask_for(std::atomic<Work>& work) {
  Work before = Work::kNone;
  if (work.compare_exchange_strong(before, Work::kWanted)) tier_.log_.has_work.signal();
  return before == Work::kAllDone;
}

bool MovingTier::step(Now now) {
  const auto finish = [this, freezes = tier_.freezes()](std::atomic<Work>& work, Work outcome) {
    // The handover may have been called off meanwhile, and another begun.
    if (Work asked = Work::kWanted; freezes == tier_.freezes())
      work.compare_exchange_strong(asked, outcome);
    progress.notify();
    return true;
  };
  if (writing_ == Work::kWanted) return writer_.finish_writing(), finish(writing_, Work::kAllDone);
  if (reading_ != Work::kWanted) return false;
  const auto bring_in = std::bind_front(&FlashReader::bring_in_for_good, &reader_);
  return finish(reading_, writer_.show_next_records(bring_in, now) ? Work::kNone : Work::kAllDone);
}

handover::OpenDisk MovingTier::describe(Now now) {
  return {tier_.seed_, tier_.log_.head(), tier_.time_at(now.tick), tier_.resumed_at_,
          tier_.stats().second};
}

std::optional<MovingTier::DiskEntry> MovingTier::take_entry(std::string_view key, Now now) {
  const Fingerprint fingerprint = tier_.fingerprint_of(key);
  FlashTier::Partition& partition = tier_.partition_of(fingerprint);
  const std::scoped_lock lock{partition.mutex};
  FlashEntry* const found = partition.index.find(fingerprint);
  if (found == nullptr) return std::nullopt;
  FlashEntry entry = *found;
  partition.index.erase(*found);
  entry.is_in_ram = false;
  if (tier_.window(now).is_dead(entry)) return std::nullopt;
  return std::bit_cast<DiskEntry>(entry);
}

std::optional<std::vector<MovingTier::DiskEntry>> MovingTier::take_entries(Now now) {
  if (partition_ == tier_.partitions_.size()) return std::nullopt;
  FlashTier::Partition& partition = tier_.partitions_[partition_];
  std::unique_lock lock{partition.mutex};
  std::vector<FlashEntry> entries = partition.index.take_first_page(tier_.window(now));
  if (partition.index.pages() == 0) ++partition_;
  lock.unlock();
  std::erase_if(entries, [](const FlashEntry& entry) { return entry.is_in_ram != 0; });
  std::ranges::sort(entries, {},
                    [](const FlashEntry& each) { return Fingerprint{each.fingerprint}; });
  std::vector<DiskEntry> taken(entries.size());
  std::ranges::transform(entries, taken.begin(), std::bit_cast<DiskEntry, FlashEntry>);
  return taken;
}

void MovingTier::resume(const handover::OpenDisk& disk, Tick at) {
  if (disk.head % Disk::kBlockBytes != 0 || !tier_.resume(disk.seed, disk.head, disk.time, at))
    throw Malformed{};
  tier_.resumed_at_ = disk.resumed_at;
  entries_to_come_ = disk.entries;
  tier_.is_index_partial_ = true;
  tier_.use_index_reserve(true);
}

void MovingTier::add_entry(DiskEntry bytes, bool is_in_order, Now now) {
  const auto entry = std::bit_cast<FlashEntry>(bytes);
  FlashTier::Partition& partition = tier_.partition_of(entry.fingerprint);
  const std::scoped_lock lock{partition.mutex};
  const FlashWindow window = tier_.window(now);
  if (!entry.is_used() || tier_.is_flushing_ || tier_.has_failed_) return;
  const std::size_t most_pages = tier_.most_pages_each();
  const std::size_t to_come = is_in_order ? entries_to_come_ / tier_.partitions_.size() + 1 : 0;
  partition.index.insert_moved(entry, window, most_pages, to_come);
}

void MovingTier::end_of_entries() {
  tier_.use_index_reserve(false);
  tier_.is_index_partial_ = false;
  tier_.log_.has_work.signal();
}

}  // namespace cuckood::store
