#include "store/flash/tier.hpp"

#include <algorithm>

namespace cuckood::store {
namespace {

constexpr std::size_t kMebi = 1 << 20;

std::size_t choose_buffer_bytes(const FlashConfig& config, std::size_t memory, std::uint64_t disk) {
  const std::size_t usual = config.write_buffer_bytes != 0
                                ? config.write_buffer_bytes
                                : std::clamp(memory / 16, kMebi, 32 * kMebi);
  const std::size_t bytes =
      std::min({std::max(usual, 2 * config.largest_item_bytes), memory / 4, disk / 2});
  return bytes - bytes % Disk::kBlockBytes;
}

}  // namespace

FlashTier::FlashTier(Disk& disk, const FlashConfig& config, PagePool& pool, const Tenants& tenants,
                     const Clock& clock, std::uint64_t seed)
    : deleted_prefixes{pool},
      quota{tenants, disk.size()},
      least_item_bytes{config.least_item_bytes},
      disk_{disk},
      config_{config},
      pool_{pool},
      clock_{clock},
      log_{disk, choose_buffer_bytes(config, pool.limit_bytes(), disk.size())},
      seed_of_run_{seed} {
  const std::size_t count =
      std::bit_floor(std::clamp<std::size_t>(pool.limit_bytes() / (4 * kMebi), 1, 256));
  partition_shift_ = FlashConfig::kFingerprintBits - std::countr_zero(count);
  for (Fingerprint number = 0; number < count; ++number) {
    partitions_.emplace_back(pool, number << partition_shift_, (number + 1) << partition_shift_);
  }
}

std::size_t FlashTier::buffer_bytes() const {
  // The last is for the lists of the index's pages.
  return log_.buffer_bytes() + config_.reader_threads * kReadBufferBytes + bytes_to_list() +
         pool_.limit_bytes() / 1024;
}

// The rest is for the items that are used most, and for values on their way in or out.
std::size_t FlashTier::pages_for_the_rest() const {
  const std::size_t all = pool_.limit_with_pages_aside();
  return std::min(all, std::max(all / 5, 2 * pages_for(config_.largest_item_bytes)));
}

std::size_t FlashTier::most_pages_each() const {
  // A 24th more, for the pages' reserve.
  const std::size_t pages = (pool_.limit_with_pages_aside() - pages_for_the_rest()) * 25 / 24;
  return std::max<std::size_t>(pages / partitions_.size(), 1);
}

// A lower limit may soon be over, and what leaves the index is lost. So RAM gives way first.
std::size_t FlashTier::most_pages_kept_each() const {
  const std::size_t all = pool_.limit_with_pages_aside();
  const std::size_t pages = all - std::min(pages_for_the_rest() / 2, all / 4);
  return std::max<std::size_t>(pages / partitions_.size(), 1);
}

Fingerprint FlashTier::fingerprint_of(std::string_view key) const {
  return hash_of(key, seed_) >> (64 - config_.fingerprint_bits)
                                    << (FlashConfig::kFingerprintBits - config_.fingerprint_bits);
}

FlashWindow FlashTier::window(Now now) const {
  return {log_.head() / log_.unit(), log_.capacity() / log_.unit(), time_at(now.tick)};
}

FlashTier::Location FlashTier::location_of(const FlashEntry& entry,
                                           const FlashWindow& window) const {
  return {entry.fingerprint, (window.head - window.age_of(entry)) * log_.unit(), entry.rough_size(),
          entry.fetched != 0, entry.is_in_ram != 0};
}

template <class Use>
bool FlashTier::with_entry(Fingerprint fingerprint, Use use) {
  Partition& partition = partition_of(fingerprint);
  const std::scoped_lock lock{partition.mutex};
  FlashEntry* entry = partition.index.find(fingerprint);
  if (entry != nullptr) use(partition.index, *entry);
  return entry != nullptr;
}

template <class Use>
bool FlashTier::with_entry(const Location& location, Use use) {
  bool is_same = false;
  with_entry(location.fingerprint, [&](FlashIndex& index, FlashEntry& entry) {
    is_same = entry.place() == (location.position / log_.unit() & FlashEntry::kPlaceMask);
    if (is_same) use(index, entry);
  });
  return is_same;
}

Expiry FlashTier::expiry_of(const RecordHead& head) const {
  if ((head.marks & RecordHead::kExpiresOn) != 0) return Expiry::on_date(head.expiry);
  if ((head.marks & RecordHead::kExpiresAfter) == 0) return Expiry::never();
  return Expiry::at_tick(head.expiry - std::min<FlashTime>(head.expiry, time_offset_));
}

Item FlashTier::header_of(const Location& location, const RecordHead& head) const {
  Item header{.cas = head.cas, .expiry = expiry_of(head), .key_size = head.key_size};
  header.set_accessed_at(
      static_cast<Tick>(std::max<FlashTime>(head.accessed_at, time_at(1)) - time_offset_));
  header.fetched = location.fetched;
  header.stale = (head.marks & RecordHead::kStale) != 0;
  header.claimed = (head.marks & RecordHead::kClaimed) != 0;
  return header;
}

bool FlashTier::resume(std::uint64_t seed, std::uint64_t head, FlashTime time, Tick at) {
  // A record has 32 bits for a time, and a lifetime takes up to 31.
  constexpr FlashTime kLatestStart = FlashTime{1} << 31;
  if (time >= kLatestStart) return false;
  seed_ = seed;
  log_.resume_at(resumed_at_ = head);
  time_offset_ = std::max<FlashTime>(time, at) - at;
  return true;
}

// An item that was only read need not be written again, unless its record is soon to go. Even then
// one read is not enough, or a pass over all the keys would push out those that it had yet to
// reach.
bool FlashTier::keep_old_copy(Fingerprint fingerprint, const Item& item, Now now, bool at_any_age) {
  Partition& partition = partition_of(fingerprint);
  const std::scoped_lock lock{partition.mutex};
  FlashEntry* entry = partition.index.find(fingerprint);
  if (entry == nullptr || !entry->is_in_ram) return false;
  const FlashWindow log = window(now);
  at_any_age = at_any_age || (item.fetched && !entry->fetched);
  if (at_any_age ? log.is_overwritten(*entry) : log.is_endangered(*entry)) return false;
  partition.index.set_in_ram(*entry, false);
  entry->fetched = item.fetched;
  return true;
}

std::optional<FlashEntry> FlashTier::append(const ItemLog& log, ItemRef ref, Now now) {
  const Item& item = log[ref];
  const Encoding encoding = item.encoding();
  const Chain chain = log.share_chain(item);
  std::array<char, kPageBytes> tail_bytes;
  std::string_view tail = log.tail(ref).first;
  // A dictionary goes with its last item in RAM, so the disk cannot rely on one.
  if (encoding.is_compressed() && !encoding.is_in_blocks()) {
    log.dictionaries().expand(log.tail(ref), encoding.dictionary(),
                              {tail_bytes.data(), encoding.plain_size()});
    tail = {tail_bytes.data(), encoding.plain_size()};
  } else if (tail.size() != item.tail_size) {
    tail = {tail_bytes.data(), log.tail(ref).copy_to(tail_bytes.data())};
  }

  const Expiry expiry = item.expiry;
  const FlashTime due = time_at(expiry.due_tick(now));
  const unsigned marks = (item.stale ? RecordHead::kStale : 0) |
                         (item.claimed ? RecordHead::kClaimed : 0) |
                         (expiry.is_date()    ? RecordHead::kExpiresOn
                          : expiry.is_never() ? 0
                                              : RecordHead::kExpiresAfter);
  RecordHead head{.cas = item.cas,
                  .expiry = static_cast<std::uint32_t>(expiry.is_date() ? expiry.date() : due),
                  .accessed_at = static_cast<std::uint32_t>(time_at(item.accessed_at)),
                  .flags = item.flags(),
                  .stored_size = static_cast<std::uint32_t>(chain.size() + tail.size()),
                  .encoding_bits = encoding.is_in_blocks() ? encoding.bits() : 0,
                  .key_size = item.key_size,
                  .marks = static_cast<std::uint8_t>(marks)};
  // The head's checksum covers this one, so it alone needs the position, and the log's lock.
  head.value_checksum = checksum_of(chain, tail, seed_);

  const std::size_t size = head.value_offset() + head.stored_size;
  const auto position = log_.append(size, [&](std::uint64_t at, auto add) {
    sign(head, item.key(), at);
    add({reinterpret_cast<const char*>(&head), sizeof head});
    add(item.key());
    chain.for_each_piece([&](std::string_view page) { return add(page), true; });
    add(tail);
  });
  if (!position) return std::nullopt;
  ++counts_["extstore_objects_written"];
  counts_["extstore_bytes_written"] += size;
  quota.note_record(log.queue_of(ref).tenant(), size);

  FlashEntry entry;
  entry.fetched = item.fetched;
  entry.set_place(*position / log_.unit());
  entry.set_size(size);
  if (!expiry.is_never()) entry.set_expiry(due, time_at(now.tick));
  return entry;
}

LowerTier::Put FlashTier::put(const ItemLog& log, ItemRef ref, IfTierIsBehind choice, Now now) {
  using Put = LowerTier::Put;
  const Item& item = log[ref];
  if (has_failed_ || Expiry{item.expiry}.has_passed(now)) return Put::kRefused;
  const Fingerprint fingerprint = fingerprint_of(item.key());
  if (keep_old_copy(fingerprint, item, now, false)) return Put::kTaken;

  const bool is_wanted = log.plain_bytes(item) > least_item_bytes && !is_frozen_;
  const bool fits = RecordStart::kMostBytes + log.stored_size(item) <= log_.largest_record_bytes();
  std::optional<FlashEntry> entry = is_wanted && fits ? append(log, ref, now) : std::nullopt;
  if (!entry) {
    if (keep_old_copy(fingerprint, item, now, true)) return Put::kTaken;
    if (is_wanted && fits && choice == IfTierIsBehind::kKeep) return Put::kLater;
    if (is_wanted) ++counts_["extstore_objects_dropped"];
    return Put::kRefused;
  }
  entry->fingerprint = fingerprint & FlashEntry::kFingerprintMask;
  Partition& partition = partition_of(fingerprint);
  const std::scoped_lock lock{partition.mutex};
  if (is_flushing_ || has_failed_) return Put::kRefused;
  partition.index.insert(*entry, window(now), most_pages_each());
  return Put::kTaken;
}

void FlashTier::forget(std::string_view key) {
  with_entry(fingerprint_of(key), [](FlashIndex& index, FlashEntry& entry) { index.erase(entry); });
}

std::optional<FlashTier::Location> FlashTier::locate(std::string_view key, Now now) {
  std::optional<Location> location;
  with_entry(fingerprint_of(key), [&](FlashIndex& index, FlashEntry& entry) {
    const FlashWindow log = window(now);
    // Or it could seem alive again later, after this miss.
    if (log.is_dead(entry)) return index.evict(entry, log);
    location = location_of(entry, log);
  });
  return location;
}

std::optional<std::string_view> FlashTier::read(const Location& location, std::size_t offset,
                                                std::size_t size, const DiskBuffer& buffer,
                                                Now now) {
  const auto bytes = log_.read(location.position + offset, size, buffer);
  note_progress();
  if (bytes) return bytes;
  ++counts_["extstore_io_errors"];
  drop(location);
  note_failure(failed_reads_, now);
  return std::nullopt;
}

std::optional<RecordStart> FlashTier::read_start(const Location& location, std::size_t most,
                                                 const DiskBuffer& buffer, Now now) {
  const bool wants_value = most != 0;
  most = std::max(most, RecordStart::kMostBytes);
  const auto bytes = read(location, 0, std::min(location.rough_size, most), buffer, now);
  const auto start = bytes ? parse(location, *bytes, now) : std::nullopt;
  if (start && !wants_value) failed_reads_.end();  // Otherwise confirm() decides.
  return start;
}

std::optional<RecordStart> FlashTier::parse(const Location& location, std::string_view bytes,
                                            Now now) {
  auto start = RecordStart::parse(bytes, seed_at(location.position));
  if (!start) note_damage(location, now);
  if (start && location.position < resumed_at_) start->head.cancel_claim();
  return start;
}

std::optional<std::string_view> FlashTier::read_more(const Location& location,
                                                     const RecordHead& head, std::size_t offset,
                                                     const DiskBuffer& buffer, Now now) {
  return read(location, head.value_offset() + offset, head.stored_size - offset, buffer, now);
}

bool FlashTier::confirm(const Location& location, const RecordHead& head, const Chain& chain,
                        std::string_view tail, Now now) {
  if (checksum_of(chain, tail, seed_) != head.value_checksum)
    return note_damage(location, now), false;
  failed_reads_.end();
  ++counts_["extstore_objects_read"];
  counts_["extstore_bytes_read"] += head.value_offset() + head.stored_size;
  return true;
}

bool FlashTier::drop_if_deleted(const Location& location, std::string_view key) {
  if (!deleted_prefixes.covers(key, location.position)) return false;
  erase(location);
  return true;
}

void FlashTier::erase(const Location& location) {
  with_entry(location, [](FlashIndex& index, FlashEntry& entry) { index.erase(entry); });
}

bool FlashTier::is_indexed(const Location& location) {
  return with_entry(location, [](FlashIndex&, FlashEntry&) {});
}

// A prefix that is deleted after this check is deleted up to a later position than the copy's.
void FlashTier::relocate(const Location& location, std::string_view key, std::uint64_t position,
                         std::size_t size) {
  drop_if_deleted(location, key);
  counts_["extstore_bytes_written"] += size;
  quota.note_record(quota.owner_of(key), size);
  with_entry(location, [&](FlashIndex&, FlashEntry& entry) {
    entry.set_place(position / log_.unit());
    ++counts_["extstore_objects_written"];
    ++counts_["extstore_compact_rescues"];
  });
}

bool FlashTier::is_current(const Location& location, std::string_view key) {
  return !drop_if_deleted(location, key) && is_indexed(location);
}

void FlashTier::note_fetched(std::string_view key) {
  with_entry(fingerprint_of(key), [](FlashIndex&, FlashEntry& entry) { entry.fetched = true; });
}

bool FlashTier::claim(const Location& location, std::string_view key) {
  drop_if_deleted(location, key);
  const bool is_present = with_entry(
      location, [](FlashIndex& index, FlashEntry& entry) { index.set_in_ram(entry, true); });
  ++(is_present ? counts_["recache_from_extstore"] : counts_["miss_from_extstore"]);
  return is_present;
}

void FlashTier::drop(const Location& location) {
  ++counts_["miss_from_extstore"];
  erase(location);
}

void FlashTier::note_damage(const Location& location, Now now) {
  drop(location);
  if (!log_.holds(location.position)) return;  // It was overwritten while it was being read.
  ++counts_["badcrc_from_extstore"];
  disk_.report(Disk::Gravity::kWarning, "gave an item with a bad checksum, which is a miss");
  note_failure(failed_reads_, now);
}

void FlashTier::note_late_read(bool has_stalled, Now now) {
  ++counts_["get_aborted_extstore"];
  disk_.report(Disk::Gravity::kWarning, "did not give an item in time, which is a miss");
  if (has_stalled) note_failure(failed_reads_, now, FailureRun::kStallWeight);
}

void FlashTier::note_failure(FailureRun& run, Now now, std::uint32_t weight) {
  if (!run.add_failure(now, weight) || has_failed_.exchange(true)) return;
  disk_.report(Disk::Gravity::kError, "keeps failing, so it is not used until the next start");
  clear();
}

void FlashTier::clear() {
  const std::uint64_t finished = deleted_prefixes.finished();
  for (Partition& partition : partitions_) {
    const std::scoped_lock lock{partition.mutex};
    partition.index.clear();
  }
  deleted_prefixes.forget_finished(finished);
}

std::optional<Fingerprint> FlashTier::list(Fingerprint from, std::size_t most, Now now,
                                           std::vector<Location>& into) {
  std::vector<Location> found;
  found.reserve(kPageBytes / sizeof(FlashEntry));
  auto next = visit_page(from, now, [&](const FlashEntry& entry, const FlashWindow& log) {
    found.push_back(location_of(entry, log));
  });
  if (found.size() > most) {
    const auto first_left = found.begin() + static_cast<std::ptrdiff_t>(most);
    std::ranges::nth_element(found, first_left, {}, &Location::fingerprint);
    next = first_left->fingerprint;
    found.resize(most);
  }
  into.insert(into.end(), found.begin(), found.end());
  return next;
}

FlashTier::Oldest FlashTier::list_oldest(std::uint64_t from, std::uint64_t to, Now now) {
  constexpr std::size_t kEntriesPerPage = kPageBytes / sizeof(FlashEntry);
  const std::size_t most = std::max(bytes_to_list() / sizeof(FlashEntry) / 2, kEntriesPerPage);
  Oldest oldest{.window = window(now), .end = to};
  std::vector<FlashEntry>& entries = oldest.entries;
  entries.reserve(2 * most + kEntriesPerPage);
  const auto position_of = [&](const FlashEntry& entry) {
    return location_of(entry, oldest.window).position;
  };
  for (std::optional<Fingerprint> next = 0; next;) {
    next = visit_page(*next, now, [&](const FlashEntry& entry, const FlashWindow&) {
      // One that has been written since the start seems overwritten.
      if (oldest.window.is_overwritten(entry)) return;
      if (position_of(entry) >= from && position_of(entry) < oldest.end) entries.push_back(entry);
    });
    if (entries.size() < 2 * most) continue;
    const auto first_left = entries.begin() + static_cast<std::ptrdiff_t>(most);
    std::ranges::nth_element(entries, first_left, {}, position_of);
    oldest.end = position_of(*first_left);
    entries.resize(most);
  }
  std::ranges::sort(entries, std::greater{}, position_of);
  return oldest;
}

// Lookups and insertions see through dead entries. This only keeps the counts and the size right.
bool FlashTier::sweep_step(Now now) {
  constexpr std::size_t kLeastPagesPerTick = 32;
  constexpr std::size_t kMostTicksPerRound = 60 * kTicksPerSecond;
  if (std::exchange(swept_at_, now.tick) != now.tick)
    sweep_steps_left_ = std::max(kLeastPagesPerTick, pool_.pages_aside() / kMostTicksPerRound);
  if (shrink_step(now)) return true;
  if (sweep_steps_left_ == 0) return false;
  --sweep_steps_left_;
  Partition& partition = partitions_[partition_being_swept_];
  const std::scoped_lock lock{partition.mutex};
  if (!partition.index.sweep_step(window(now), SIZE_MAX))
    partition_being_swept_ = (partition_being_swept_ + 1) % partitions_.size();
  return true;
}

bool FlashTier::shrink_step(Now now, bool is_in_a_hurry) {
  const std::size_t most_pages = most_pages_kept_each();
  if (pool_.pages_aside() <= most_pages * partitions_.size()) return false;
  Partition& partition = partitions_[shrink_steps_++ % partitions_.size()];
  const std::scoped_lock lock{partition.mutex};
  if (!is_in_a_hurry) {
    partition.index.sweep_step(window(now), most_pages);
  } else if (partition.index.pages() > most_pages) {
    partition.index.drop_a_page(window(now));
  }
  return true;
}

bool FlashTier::write_step(Now now) {
  const std::optional<bool> is_written = has_failed_ ? std::nullopt : log_.write_step();
  if (is_written == true) failed_writes_.end();
  if (is_written == false) {
    ++counts_["extstore_io_errors"];
    note_failure(failed_writes_, now);
  }
  return is_written.has_value();
}

void FlashTier::use_index_reserve(bool uses) {
  for (Partition& partition : partitions_) {
    const std::scoped_lock lock{partition.mutex};
    partition.index.uses_reserve = uses;
  }
}

}  // namespace cuckood::store
