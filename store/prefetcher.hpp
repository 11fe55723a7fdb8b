#pragma once

#include <array>

#include "store/store.hpp"

namespace cuckood::store {

// Overlaps the cache misses of a batch of keys. It is all hints, so it takes no lock.
//
// A prefetch waits for its address to be translated, and only prefetches that stand close together
// share that wait. So addresses are worked out first and then fetched in a burst, which takes 7%
// off a multi-get beside fetching for each key as it is parsed.
class Prefetcher {
 public:
  // More than the processor has misses in flight, and few enough to stay in its first cache.
  static constexpr std::size_t kMaxKeys = 32;

  explicit Prefetcher(const Store& store) : store_{store} {}

  void add(const Key& key, bool may_create) {
    const Shard& shard = store_.shard_for(key);
    keys_[size_++] = {&shard, key.hash, shard.index.likely_buckets(key.hash), may_create};
  }

  // Call once, after the last add().
  void start() {
    for (const Wanted& key : keys()) {
      for (const Bucket* bucket : key.buckets) __builtin_prefetch(bucket);
    }
    for (Wanted& key : keys()) {
      const ItemRef item = likely_item(key);
      key.item = key.shard->pool().address(item);
      key.looks_new = key.may_create && item == kNoMatch;
    }
    for (const Wanted& key : keys()) __builtin_prefetch(key.item);
    for (std::size_t i = 0; i < kLead; ++i) prefetch_early_if_new(i);
    for (std::size_t i = 0; i < kLead; ++i) advance();
  }

  // Call before using each key, in order.
  void advance() {
    if (next_ == size_) return;
    prefetch_early_if_new(next_ + kLead);
    const Wanted& key = keys_[next_++];
    key.shard->mutex.prefetch();
    if (key.looks_new) {
      key.shard->log.prefetch_room();
      key.shard->index.prefetch_counts();
      return;
    }
    for (std::size_t line = 1; line < item_lines_; ++line) {
      __builtin_prefetch(key.item + line * kCacheLineBytes);
    }
  }

 private:
  // A lock is fetched late, or another worker would take its cache line back first.
  static constexpr std::size_t kLead = 4;
  // Unlike kNoItem it needs no branch. One real item has it too, and merely misses its hint.
  static constexpr ItemRef kNoMatch = 0;

  struct Wanted {
    const Shard* shard;
    Hash hash;
    CuckooIndex::LikelyBuckets buckets;
    bool may_create;
    bool looks_new;
    const char* item;
  };

  // A new item writes to several lines that another worker may have written last. Fetching them in
  // these two stages takes a fifth off its time, and a third between cores that share no cache.
  void prefetch_early_if_new(std::size_t position) const {
    if (position >= size_ || !keys_[position].looks_new) return;
    const Wanted& key = keys_[position];
    key.shard->log.prefetch_counts();
    key.shard->policy.ghosts.prefetch(key.hash);
  }

  [[nodiscard]] std::span<Wanted> keys() { return {keys_.data(), size_}; }

  // It may be garbage: only prefetch it.
  [[nodiscard]] static ItemRef likely_item([[maybe_unused]] const Wanted& key) {
    ItemRef likely = kNoMatch;
    // This read races with writers by design, so it is left out of sanitized builds.
#if !defined(CUCKOOD_SANITIZED)
    for (const Bucket* bucket : key.buckets) {
      // No branch, since which bucket holds a key is a coin toss.
      const SlotSet slots = bucket->matching(tag_of(key.hash));
      const ItemRef item = bucket->item(first_slot(slots | 1U << (Bucket::kSlots - 1)));
      likely |= item & -ItemRef{slots != 0};
    }
#endif
    return likely;
  }

  const Store& store_;
  // Expanding takes so long that there is time to fetch more, and nothing to do until it has come.
  const std::size_t item_lines_ = kTypicalItemLines * (store_.config().compresses ? 2 : 1);
  std::size_t size_ = 0;
  std::size_t next_ = 0;
  std::array<Wanted, kMaxKeys> keys_;
};

}  // namespace cuckood::store
