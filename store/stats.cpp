#include <algorithm>

#include "store/background_compression.hpp"
#include "store/flash_reader.hpp"
#include "store/store.hpp"

namespace cuckood::store {
namespace {

void add_index(Stats& sum, CuckooIndex& index) {
  const CuckooIndex::Events& events = index.events();
  sum["curr_items"] += index.size();
  sum["hash_bytes"] += index.pages() * kPageBytes;
  sum["cuckoo_slots"] += index.slots();
  sum["cuckoo_resizes"] += events.grows + events.shrinks;
  sum["cuckoo_shrinks"] += events.shrinks;
  sum["cuckoo_reseeds"] += events.reseeds;
  sum["cuckoo_kicks"] += events.kicks;
  sum["cuckoo_longest_path"] = std::max(sum["cuckoo_longest_path"], events.longest_path);
  sum["cuckoo_resizes_active"] += index.is_rebuilding() ? 1 : 0;
}

void add_log(Stats& sum, const ItemLog& log) {
  sum["bytes"] += log.live_bytes();
  sum["dead_bytes"] += log.dead_bytes() + log.flushed_pages() * kPageBytes;
  sum["sheltered_bytes"] += log.pages(Queue::kShelter) * kPageBytes;
  sum.item_pages += log.pages();
}

void add_compression(Stats& sum, const CompressedTotals& totals, BackgroundCompression& compression,
                     const SharedState& shared) {
  sum["compress_items"] = totals.items;
  sum["compress_saved_bytes"] = totals.plain_bytes - totals.stored_bytes;
  sum["compress_memory_bytes"] = shared.pool.outside_bytes(PagePool::Outside::kCompression);
  sum["compress_dictionaries"] = shared.dictionaries.size();
  sum["compress_trainings"] = compression.trainer().trainings;
  if (totals.items != 0) {
    sum.compression_ratio =
        static_cast<double>(totals.plain_bytes) / static_cast<double>(totals.stored_bytes);
  }
  sum.seconds_compressing = compression.time.seconds();
  sum.seconds_expanding = shared.dictionaries.expanding.seconds();
  sum.seconds_training = compression.trainer().time.seconds();
}

}  // namespace

CompressedTotals Store::compressed_totals() const {
  CompressedTotals totals{.items_by_dictionary = std::vector<std::size_t>(kDictionaryIds)};
  for (const auto& shard : shards_) {
    const std::scoped_lock lock{shard->mutex};
    totals.add(shard->log.compressed());
    totals.bytes_of_all_items += shard->log.live_bytes();
  }
  return totals;
}

Stats Store::stats(Now now) const {
  const Rule& rule = shared_.policy.rule();
  Stats sum{.oldest_idle_seconds = reclaimer_.next_victims_idle_seconds(now),
            .eviction_rule = rule.name,
            .eviction_share = rule.share()};
  sum["limit_maxbytes"] = limit_bytes();
  sum["used_bytes"] = shared_.pool.used_pages() * kPageBytes;
  sum["resident_bytes"] = shared_.pool.resident_pages() * kPageBytes;
  sum["transfer_bytes"] = transfer_pages() * kPageBytes;
  sum["other_bytes"] = shared_.pool.outside_bytes(PagePool::Outside::kOther);
  sum["prefix_deletes_active"] = prefix_deleter_.in_progress();
  sum["cuckoo_shards"] = shards_.size();
  Shard::Evictions last;
  CompressedTotals compressed;
  for (const auto& shard : shards_) {
    const std::scoped_lock lock{shard->mutex};
    sum.add(shard->counts);
    add_index(sum, shard->index);
    add_log(sum, shard->log);
    if (compression_) compressed.add(shard->log.compressed());
    sum["ghost_bytes"] += shard->policy.ghosts.pages() * kPageBytes;
    sum.evicted_with_expiry += shard->evictions.with_expiry;
    if (shard->evictions.last_at > last.last_at) last = shard->evictions;
  }
  sum["evicted_time"] = last.last_idle_seconds;
  if (compression_) add_compression(sum, compressed, *compression_, shared_);
  if (shared_.flash) {
    std::tie(sum.flash, sum.items_only_on_disk) = shared_.flash->stats();
    (*sum.flash)["extstore_io_queue"] = flash_reader_->queue_length();
  }
  return sum;
}

CurveReading Store::curve(Now now) {
  for (const auto& shard : shards_) {
    const std::scoped_lock lock{shard->mutex};
    shard->policy.hand_over_tally();
  }
  return shared_.policy.read_curve(now);
}

void Store::reset_counts() {
  static_cast<void>(curve(clock_.read()));  // So that no earlier read is still on its way.
  for (const auto& shard : shards_) {
    const std::scoped_lock lock{shard->mutex};
    shard->counts = {};
    shard->evictions = {};
    shard->index.events() = {};
  }
  shared_.evicted_keys.clear();
  shared_.policy.restart_curve();
  if (shared_.flash) shared_.flash->reset_counts();
  if (!compression_) return;
  compression_->time.reset();
  compression_->trainer().time.reset();
  compression_->trainer().trainings = 0;
  shared_.dictionaries.expanding.reset();
}

}  // namespace cuckood::store
