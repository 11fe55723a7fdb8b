#pragma once

#include <deque>
#include <functional>

#include "store/flash/counts.hpp"
#include "store/flash/health.hpp"
#include "store/flash/index.hpp"
#include "store/flash/log.hpp"
#include "store/flash/quota.hpp"
#include "store/flash/record.hpp"
#include "store/scan/deleted_prefixes.hpp"
#include "store/shard/hooks.hpp"

namespace cuckood::store {

// The items that have left RAM: a log on disk, and an index of it by fingerprint. Thread-safe.
//
// No old value can come back, because of two rules. Whatever changes a key calls forget(), and
// what has been read is used only if claim() allows it; both under the lock of the key's shard.
// Keys with one fingerprint share an entry, so they evict each other and nothing worse.
//
// Its locks lie inside a shard's. Only the calls that take a DiskBuffer, and write_step(), wait
// for the disk.
class FlashTier {
 public:
  static constexpr std::size_t kReadBufferBytes = 132 * 1024;

  struct Location {
    Fingerprint fingerprint;
    std::uint64_t position;
    std::size_t rough_size;
    bool fetched;
    bool is_in_ram;
  };
  FlashTier(Disk& disk, const FlashConfig& config, PagePool& pool, const Tenants& tenants,
            const Clock& clock, std::uint64_t seed);

  // For an item that is to leave RAM.
  [[nodiscard]] LowerTier::Put put(const ItemLog& log, ItemRef ref, IfTierIsBehind choice, Now now);
  [[nodiscard]] bool is_backed_up() const {
    return !has_failed_ && !is_frozen_ && log_.is_backed_up();
  }
  // In a handover, the old server's takes no new item, and the successor's lacks some entries.
  [[nodiscard]] bool is_frozen() const { return is_frozen_; }
  [[nodiscard]] std::uint32_t freezes() const { return freezes_; }
  [[nodiscard]] bool is_index_partial() const { return is_index_partial_; }
  [[nodiscard]] bool has_failed() const { return has_failed_; }
  void forget(std::string_view key);
  [[nodiscard]] std::optional<Location> locate(std::string_view key, Now now);

  // Reads at least the head and the key, and at most `most` bytes. On a fault it gives nothing, and
  // drops the entry.
  [[nodiscard]] std::optional<RecordStart> read_start(const Location& location, std::size_t most,
                                                      const DiskBuffer& buffer, Now now);
  // Its two halves.
  [[nodiscard]] std::optional<std::string_view> read(const Location& location, std::size_t offset,
                                                     std::size_t size, const DiskBuffer& buffer,
                                                     Now now);
  [[nodiscard]] std::optional<RecordStart> parse(const Location& location, std::string_view bytes,
                                                 Now now);
  // Reads some of the value from `offset` on, with the same care.
  [[nodiscard]] std::optional<std::string_view> read_more(const Location& location,
                                                          const RecordHead& head,
                                                          std::size_t offset,
                                                          const DiskBuffer& buffer, Now now);
  // Drops the entry if the checksum is wrong.
  [[nodiscard]] bool confirm(const Location& location, const RecordHead& head, const Chain& chain,
                             std::string_view tail, Now now);
  // Whether the record is still the key's present value. If so it is taken to be in RAM too.
  [[nodiscard]] bool claim(const Location& location, std::string_view key);
  // The same, for a record that stays only on disk.
  [[nodiscard]] bool is_current(const Location& location, std::string_view key);
  void note_fetched(std::string_view key);
  // Drops the record, and returns true, if its key's prefix has been deleted since it was written.
  bool drop_if_deleted(const Location& location, std::string_view key);
  // For a record that is not the key's, or has expired.
  void drop(const Location& location);
  // The same, when nobody has asked for it.
  void erase(const Location& location);
  [[nodiscard]] bool is_indexed(const Location& location);

  // For a copy of a record: the first makes its head fit its position, and the second has the
  // entry lead there, if the record is still the key's.
  void sign(RecordHead& head, std::string_view key, std::uint64_t position) const {
    head.head_checksum = head.checksum_with(key, seed_at(position));
  }
  void relocate(const Location& location, std::string_view key, std::uint64_t position,
                std::size_t size);

  // When a read last ended, or a write that a read was waiting for.
  [[nodiscard]] Tick progress_at() const { return progress_at_; }
  void note_progress() {
    if (const Tick tick = clock_.read().tick; progress_at_ < tick) progress_at_ = tick;
  }
  // Only a disk that has made no progress at all counts as failing.
  void note_late_read(bool has_stalled, Now now);

  [[nodiscard]] Expiry expiry_of(const RecordHead& head) const;
  // It has yet to describe its fields.
  [[nodiscard]] Item header_of(const Location& location, const RecordHead& head) const;

  // Adds those of the next fingerprints, at most `most`, and returns where to go on, if anywhere.
  [[nodiscard]] std::optional<Fingerprint> list(Fingerprint from, std::size_t most, Now now,
                                                std::vector<Location>& into);
  // The first records in a part of the log, as many as there is memory to list. It goes through the
  // whole index.
  struct Oldest {
    FlashWindow window;
    std::vector<FlashEntry> entries;  // The oldest last.
    std::uint64_t end;                // Of the part that they cover.
  };
  [[nodiscard]] Oldest list_oldest(std::uint64_t from, std::uint64_t to, Now now);
  [[nodiscard]] Location location_of(const FlashEntry& entry, const FlashWindow& window) const;

  // It is empty from the first until the second, while RAM is flushed.
  void begin_flush() {
    is_flushing_ = true;
    clear();
  }
  void end_flush() { is_flushing_ = false; }

  // Gives up a page of an index that the limit has no room for. Returns false if it has room.
  bool shrink_step(Now now, bool is_in_a_hurry = false);

  // Each is for one thread, and returns false if there was nothing to do.
  bool sweep_step(Now now);
  bool write_step(Now now);

  // For while the items of RAM are loaded, of which a few more may go to disk than before.
  void use_index_reserve(bool uses);

  DeletedPrefixes deleted_prefixes;
  DiskQuota quota;
  [[nodiscard]] FlashLog& log() { return log_; }

  // Only larger items are kept.
  Relaxed<std::size_t> least_item_bytes;

  [[nodiscard]] const FlashConfig& config() const { return config_; }
  [[nodiscard]] std::size_t write_buffer_bytes() const { return log_.buffer_bytes(); }
  [[nodiscard]] std::size_t buffer_bytes() const;
  [[nodiscard]] std::size_t most_index_bytes() const {
    return most_pages_each() * least_index_bytes();
  }
  [[nodiscard]] std::size_t least_index_bytes() const { return partitions_.size() * kPageBytes; }
  void count_head_read() { ++counts_["extstore_heads_read"]; }
  // With how many items are on disk and not in RAM.
  [[nodiscard]] std::pair<FlashCounts, std::uint64_t> stats();
  void reset_counts();

 private:
  friend class MovingTier;
  friend class SavedIndex;

  // Fingerprints do not follow the shards, which may be different after a restart.
  struct alignas(kCacheLineBytes) Partition {
    Partition(PagePool& pool, Fingerprint first, Fingerprint end) : index{pool, first, end} {}

    SpinMutex mutex;
    FlashIndex index;
  };

  [[nodiscard]] Fingerprint fingerprint_of(std::string_view key) const;
  [[nodiscard]] Partition& partition_of(Fingerprint fingerprint) {
    return partitions_[fingerprint >> partition_shift_];
  }
  [[nodiscard]] std::uint64_t seed_at(std::uint64_t position) const { return seed_ + position; }
  [[nodiscard]] FlashTime time_at(Tick tick) const { return tick + time_offset_; }
  // Take it under the partition's lock, so that no entry is ahead of it.
  [[nodiscard]] FlashWindow window(Now now) const;
  // Calls visit(entry, window) under the lock, for the live entries from a fingerprint to the end
  // of its page. Returns where to go on, if anywhere.
  template <class Visit>
  std::optional<Fingerprint> visit_page(Fingerprint from, Now now, Visit visit) {
    Partition& partition = partition_of(from);
    const std::scoped_lock lock{partition.mutex};
    const FlashWindow log = window(now);
    const Fingerprint next = partition.index.for_each_near(from, log, [&](const FlashEntry& entry) {
      if (entry.fingerprint >= from) visit(entry, log);
    });
    return next <= FlashEntry::kFingerprintMask ? std::optional{next} : std::nullopt;
  }
  [[nodiscard]] std::size_t bytes_to_list() const { return pool_.limit_bytes() / 512; }
  // These call use(index, entry) under the lock, if there is an entry, and return whether there is.
  // For the second it must be that very record's.
  template <class Use>
  bool with_entry(Fingerprint fingerprint, Use use);
  template <class Use>
  bool with_entry(const Location& location, Use use);
  // For the index of a partition: how far it may grow, and how much it may keep.
  [[nodiscard]] std::size_t most_pages_each() const;
  [[nodiscard]] std::size_t most_pages_kept_each() const;
  [[nodiscard]] std::size_t pages_for_the_rest() const;

  // Goes on with the log of an earlier run, whose clock read `time` at that tick of ours. Returns
  // false if it cannot.
  [[nodiscard]] bool resume(std::uint64_t seed, std::uint64_t head, FlashTime time, Tick at);
  [[nodiscard]] bool keep_old_copy(Fingerprint fingerprint, const Item& item, Now now,
                                   bool at_any_age);
  [[nodiscard]] std::optional<FlashEntry> append(const ItemLog& log, ItemRef ref, Now now);
  void note_damage(const Location& location, Now now);
  void note_failure(FailureRun& run, Now now, std::uint32_t weight = 1);
  void clear();

  Disk& disk_;
  const FlashConfig config_;
  PagePool& pool_;
  const Clock& clock_;
  FlashLog log_;
  const std::uint64_t seed_of_run_;
  Relaxed<std::uint64_t> seed_ = seed_of_run_;  // That of the run which began the log.
  FlashTime time_offset_ = 0;
  std::uint64_t resumed_at_ = 0;  // Records before this position are of earlier runs.
  std::deque<Partition> partitions_;
  unsigned partition_shift_;

  std::atomic<bool> is_flushing_{false};
  std::atomic<bool> has_failed_{false};
  std::atomic<bool> is_frozen_{false};
  std::atomic<std::uint32_t> freezes_{0};
  std::atomic<bool> is_index_partial_{false};
  Relaxed<Tick> progress_at_;
  FailureRun failed_reads_;
  FailureRun failed_writes_;
  alignas(kCacheLineBytes) NamedCounts<kFlashStats, std::atomic<std::uint64_t>> counts_;

  std::atomic<std::size_t> shrink_steps_{0};
  std::size_t partition_being_swept_ = 0;
  Tick swept_at_ = 0;
  std::size_t sweep_steps_left_ = 0;
};

}  // namespace cuckood::store
