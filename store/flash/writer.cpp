#include "store/flash/writer.hpp"

namespace cuckood::store {

bool DiskWriter::step(Now now) {
  // Waiting for the lock itself could last as long as the other thread has work.
  const std::uint32_t steps_before = steps_done_;
  std::unique_lock lock{mutex_, std::try_to_lock};
  if (!lock) return steps_done_.wait(steps_before), true;
  const bool has_written = tier_.write_step(now);
  const bool has_cleaned = !tier_.has_failed() && !tier_.is_frozen() && clean(now);
  lock.unlock();
  ++steps_done_;
  steps_done_.notify_all();
  return has_written || has_cleaned;
}

void DiskWriter::finish_writing() {
  const std::scoped_lock lock{mutex_};
  // What a failed write leaves there fails its checksum.
  static_cast<void>(tier_.log().write_all());
}

bool DiskWriter::show_next_records(const Show& show, Now now) {
  const std::scoped_lock lock{mutex_};
  if (std::exchange(freezes_seen_, tier_.freezes()) != tier_.freezes())
    showing_ = {0, tier_.log().head() + 1};
  for (int reads = 0; reads < 4 && !showing_.is_over(); ++reads) advance(showing_, show, now);
  return !showing_.is_over();
}

bool DiskWriter::clean(Now now) {
  begin_rescue_if_due();
  begin_rescue_for_tenants_if_due();
  begin_purge_if_due();
  if (!rescue_.is_over()) {
    purge_.listed.reset();  // There is memory for one list.
    const auto consider = [&](const Location& location, const RecordStart& start, auto&) {
      if (rescues_all_ || tier_.quota.is_owed_room(tier_.quota.owner_of(start.key)))
        rescue(location, start, now);
    };
    advance(rescue_, consider, now);
    tier_.log().keep_from(rescue_.from);
    return true;
  }
  if (purge_.is_over()) return false;
  advance(purge_, nullptr, now);
  if (purge_.is_over()) tier_.deleted_prefixes.forget_finished(rules_being_purged_);
  return true;
}

void DiskWriter::advance(Walk& walk, const Show& show, Now now) {
  std::optional<FlashTier::Oldest>& listed = walk.listed;
  if (listed) {
    clean_neighbours(*listed, show, now);
  } else {
    listed = tier_.list_oldest(walk.from, walk.to, now);
  }
  const bool has_more = !listed->entries.empty();
  walk.from =
      has_more ? tier_.location_of(listed->entries.back(), listed->window).position : listed->end;
  if (!has_more) listed.reset();
}

void DiskWriter::begin_rescue_if_due() {
  constexpr std::uint64_t kRoundsPerLap = 32;
  // Rescuing an item takes the room of a new one. At this share, it triples the writes at most.
  constexpr std::uint64_t kMostLivePercent = 55;
  FlashLog& log = tier_.log();
  const std::uint64_t head = log.head();
  if (head < next_rescue_at_ || !rescue_.is_over()) return;
  next_rescue_at_ = head + log.capacity() / kRoundsPerLap;
  const auto behind_head = [&](std::uint64_t tenths_of_a_lap) {
    return head - std::min(head, log.capacity() / 10 * tenths_of_a_lap);
  };
  // Not at once, since an overwritten record is in the index, and readable, a little longer.
  if (behind_head(11) != 0) tier_.deleted_prefixes.forget_up_to(behind_head(11));
  if (tier_.is_index_partial() ||
      tier_.stats().first["extstore_bytes_used"] * 100 >= log.capacity() * kMostLivePercent) {
    if (!tier_.quota.has_reserves() || tier_.is_index_partial()) log.keep_from(behind_head(8));
    return;
  }
  rescue_ = {0, behind_head(8)};
  rescues_all_ = true;
}

void DiskWriter::begin_rescue_for_tenants_if_due() {
  if (!tier_.quota.has_reserves() || !rescue_.is_over() || tier_.is_index_partial()) return;
  const auto due =
      tier_.quota.review(tier_.log().head(), tier_.stats().first["extstore_objects_used"],
                         tier_.most_index_bytes() / sizeof(FlashEntry));
  if (!due) return;
  rescue_ = {rescue_.to, std::max(*due, rescue_.to)};
  rescues_all_ = false;
  tier_.log().keep_from(rescue_.from);
}

void DiskWriter::begin_purge_if_due() {
  if (!purge_.is_over() || !tier_.deleted_prefixes.are_many() || tier_.is_index_partial()) return;
  const std::uint64_t finished = tier_.deleted_prefixes.finished();
  if (std::exchange(rules_being_purged_, finished) != finished)
    purge_ = {0, tier_.log().head() + 1};
}

// As many of the listed records as one read can take.
void DiskWriter::clean_neighbours(FlashTier::Oldest& listed, const Show& show, Now now) {
  std::vector<Location> batch;
  std::size_t size = 0;
  for (auto& entries = listed.entries; !entries.empty(); entries.pop_back()) {
    const Location next = tier_.location_of(entries.back(), listed.window);
    const std::size_t wanted =
        show ? next.rough_size : std::min(next.rough_size, RecordStart::kMostBytes);
    const std::uint64_t end = next.position + wanted;
    if (!batch.empty() && end - batch.front().position > buffer_.size() - Disk::kBlockBytes) break;
    if (!tier_.is_indexed(next)) continue;
    batch.push_back(next);
    size = std::max<std::size_t>(size, end - batch.front().position);
  }
  if (batch.empty()) return;
  const auto bytes = tier_.read(batch.front(), 0, size, buffer_, now);
  for (const Location& location : batch) {
    const std::size_t offset = location.position - batch.front().position;
    const auto start = bytes ? tier_.parse(location, bytes->substr(offset), now) : std::nullopt;
    if (!start || tier_.expiry_of(start->head).has_passed(now)) {
      tier_.erase(location);
    } else if (!tier_.drop_if_deleted(location, start->key) && show) {
      show(location, *start, buffer_);
    }
  }
}

// The value keeps its checksum, so whoever reads the copy finds any damage.
void DiskWriter::rescue(const Location& location, const RecordStart& start, Now now) {
  FlashLog& log = tier_.log();
  RecordHead head = start.head;
  const std::string key{start.key};  // Further reads overwrite the buffer.
  const std::size_t size = head.value_offset() + head.stored_size;
  if (size > log.largest_record_bytes()) return;
  std::optional<std::uint64_t> position;
  while (!(position = log.reserve(size))) {
    if (tier_.has_failed()) return;
    tier_.write_step(now);
  }
  if (*position - location.position > log.capacity()) return;  // It is too late.

  tier_.sign(head, key, *position);
  const std::uint64_t value_start =
      log.fill(log.fill(*position, {reinterpret_cast<const char*>(&head), sizeof head}), key);
  std::size_t copied = log.fill(value_start, start.rest.substr(0, head.stored_size)) - value_start;
  while (copied < head.stored_size) {
    const auto more = tier_.read_more(location, head, copied, buffer_, now);
    if (!more) return;
    copied = log.fill(value_start + copied, *more) - value_start;
  }
  tier_.relocate(location, key, *position, size);
}

}  // namespace cuckood::store
