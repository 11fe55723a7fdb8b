#include "store/compression/large_value_compressor.hpp"

#include <algorithm>
#include <bit>

#include "store/reclaim/reclaim_lock.hpp"

namespace cuckood::store {
namespace {

// If this much has not shrunk, the rest is taken to be the same.
constexpr std::size_t kBytesTried = 2 * kPageBytes;

bool has_shrunk(std::size_t plain_bytes, std::size_t stored_bytes) {
  return stored_bytes <= plain_bytes - plain_bytes / 8;
}

}  // namespace

bool LargeValueCompressor::step(Now now, bool is_in_a_hurry) {
  if (!pages_) {
    // A value waits for the next tick, since one that is being appended to is best left plain.
    const Tick before = is_in_a_hurry ? kNeverTick : now.tick;
    if (!find_work(before)) return false;
    start(before);
    return true;
  }
  if (!compress_block(pages_->done() ? value_.tail : pages_->next())) {
    stop();
  } else if (bytes_done_ == value_.size) {
    finish(now);
    stop();
  }
  return true;
}

bool LargeValueCompressor::find_work(Tick before) {
  for (std::size_t tries = 0; tries < backlogs_.size(); ++tries) {
    shard_ = (shard_ + 1) % backlogs_.size();
    if (backlogs_[shard_].oldest_large_value < before) return true;
  }
  return false;
}

void LargeValueCompressor::start(Tick before) {
  Shard& shard = *engine_.shards()[shard_];
  const PagePool& pool = shard.pool();
  const ReclaimLock lock{shard};
  auto& values = backlogs_[shard_].large_values;
  const auto too_new = std::ranges::partition_point(
      values, [&](const auto& value) { return value.stored_at < before; });
  if (too_new == values.begin()) return;
  // Compressing moves an item to the end of its queue. In a full cache that must not save the
  // oldest from eviction.
  const bool is_full = pool.spare_pages() < static_cast<std::ptrdiff_t>(pool.limit_pages() / 16);
  const auto place = is_full ? too_new - 1 : values.begin();
  const Backlog::LargeValue value = *place;
  values.erase(place);

  const Slot slot = shard.index.find(value.hash, [&](ItemRef ref) {
    const Item& item = shard.log[ref];
    return item.chain() == value.chain && item.tail_size == value.tail_size && !item.is_compressed;
  });
  if (!slot || looks_random({pool.bytes(value.chain), kPageBytes})) return;
  const ItemView item{shard.log, slot.item()};
  // Its copy must fit beside it, without pushing out much else.
  if (item.value_size() > pool.limit_pages() * kPageBytes / 4) return;
  key_ = item.key();
  value_ = DetachedValue{item};
  pages_.emplace(value_.chain);
  bytes_done_ = 0;
}

bool LargeValueCompressor::compress_block(std::string_view block) {
  const std::string_view compressed = compressor_.compress(block);
  const auto length = std::bit_cast<std::array<char, sizeof(BlockLength)>>(
      static_cast<BlockLength>(compressed.size()));
  // A store that may not evict lends from its reserve, or it could not compress when it is full.
  if (engine_.pages_past_limit() > 0 && !engine_.config().evicts) return false;
  blocks_.append({length.data(), length.size()});
  blocks_.append(compressed.empty() ? block : compressed);
  bytes_done_ += block.size();
  return bytes_done_ < std::min(kBytesTried, value_.size) ||
         has_shrunk(bytes_done_, blocks_.size());
}

void LargeValueCompressor::finish(Now now) {
  Value compressed = blocks_.take_value();
  compressed.encoding = {value_.size, kNoDictionary};
  engine_.access(engine_.key(key_), now,
                 [&](Entry& entry) { entry.recode(value_, std::move(compressed)); });
}

void LargeValueCompressor::stop() {
  pages_.reset();
  value_ = {};
  blocks_.clear();
}

std::size_t LargeValueCompressor::memory_bytes() const {
  const std::size_t queues = 2 * engine_.limit_pages() * sizeof(Backlog::LargeValue);
  return compressor_.memory_bytes() + 2 * kPageBytes + queues;
}

}  // namespace cuckood::store
