#include "store/large_value_compressor.hpp"

#include <algorithm>
#include <bit>

#include "store/maintenance/reclaim_lock.hpp"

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
    Shard* shard = shard_with_work(before);
    if (shard != nullptr) start(*shard, before);
    return shard != nullptr;
  }
  if (!compress_block(pages_->done() ? value_.tail : pages_->next())) {
    stop();
  } else if (bytes_done_ == value_.size) {
    finish(now);
    stop();
  }
  return true;
}

Shard* LargeValueCompressor::shard_with_work(Tick before) {
  for (std::size_t tries = 0; tries < shards_.size(); ++tries) {
    shard_ = (shard_ + 1) % shards_.size();
    if (shared_.summaries[shard_].oldest_large_value < before) return shards_[shard_].get();
  }
  return nullptr;
}

void LargeValueCompressor::start(Shard& shard, Tick before) {
  const PagePool& pool = shared_.pool;
  const ReclaimLock lock{shard};
  auto& values = shard.large_values_to_compress;
  const auto too_new = std::ranges::partition_point(
      values, [&](const auto& value) { return value.stored_at < before; });
  if (too_new == values.begin()) return;
  // Compressing moves an item to the end of its queue. In a full cache that must not save the
  // oldest from eviction.
  const bool is_full = pool.spare_pages() < static_cast<std::ptrdiff_t>(pool.limit_pages() / 16);
  const auto place = is_full ? too_new - 1 : values.begin();
  const Shard::LargeValue value = *place;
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
  if (store_.pages_past_limit() > 0 && !shared_.config.evicts) return false;
  blocks_.append({length.data(), length.size()});
  blocks_.append(compressed.empty() ? block : compressed);
  bytes_done_ += block.size();
  return bytes_done_ < std::min(kBytesTried, value_.size) ||
         has_shrunk(bytes_done_, blocks_.size());
}

void LargeValueCompressor::finish(Now now) {
  Value compressed = blocks_.take_value();
  compressed.set_encoding({value_.size, kNoDictionary});
  store_.access(store_.key(key_), now,
                [&](Entry& entry) { entry.recode(value_, std::move(compressed)); });
}

void LargeValueCompressor::stop() {
  pages_.reset();
  value_ = {};
  blocks_.clear();
}

std::size_t LargeValueCompressor::memory_bytes() const {
  const std::size_t queues = 2 * shared_.pool.limit_pages() * sizeof(Shard::LargeValue);
  return compressor_.memory_bytes() + 2 * kPageBytes + queues;
}

}  // namespace cuckood::store
