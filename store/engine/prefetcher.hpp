#pragma once

#include <array>

#include "store/engine/engine.hpp"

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

  explicit Prefetcher(const Engine& engine) : engine_{engine} {}

  // start() leaves a hint in the key, which must outlive the last advance().
  void add(Key& key, bool may_create) {
    const Shard& shard = engine_.shard_for(key);
    keys_[size_++] = {&shard, &key, shard.index.likely_buckets(key.hash), may_create};
  }

  // Call once, after the last add().
  void start() {
    for (const Wanted& key : keys()) {
      for (const Bucket* bucket : key.buckets) __builtin_prefetch(bucket);
    }
    for (Wanted& key : keys()) {
      const ItemRef item = look_up(key);
      key.item = key.shard->pool().address(item);
      key.page = key.shard->pool().records() + page_of(item);
      key.looks_absent = item == kNoMatch;
    }
    for (const Wanted& key : keys()) __builtin_prefetch(key.item);
    for (std::size_t i = 0; i < kLead; ++i) prefetch_early_if_absent(i);
    for (std::size_t i = 0; i < kLead; ++i) advance();
  }

  // Call before using each key, in order.
  void advance() {
    if (next_ == size_) return;
    prefetch_early_if_absent(next_ + kLead);
    const Wanted& key = keys_[next_++];
    key.shard->mutex.prefetch();
    if (key.key->tenant != kOtherKeys) key.shard->policy.prefetch_tally(key.key->tenant);
    if (key.looks_absent) {
      if (!key.may_create) return;
      key.shard->log.prefetch_room();
      key.shard->index.prefetch_counts();
      return;
    }
    // An overwrite asks how old the item's page is.
    if (key.may_create) __builtin_prefetch(key.page);
    for (std::size_t line = 1; line < item_lines_; ++line) {
      __builtin_prefetch(key.item + line * kCacheLineBytes);
    }
  }

 private:
  // A lock is fetched late, or another worker would take its cache line back first.
  static constexpr std::size_t kLead = 4;
  // Unlike kNoItem it needs no branch. One real item has it too, and is merely prefetched less
  // well.
  static constexpr ItemRef kNoMatch = 0;

  struct Wanted {
    const Shard* shard;
    Key* key;
    CuckooIndex::LikelyBuckets buckets;
    bool may_create;
    bool looks_absent;
    const char* item;
    const Page* page;
  };

  // A new item writes to several lines that another worker may have written last. Fetching them in
  // these two stages takes a fifth off its time, and a third between cores that share no cache.
  void prefetch_early_if_absent(std::size_t position) const {
    if (position >= size_ || !keys_[position].looks_absent) return;
    const Wanted& key = keys_[position];
    key.shard->policy.prefetch_for_miss(*key.key);
    if (!key.may_create) return;
    key.shard->log.prefetch_counts();
    key.shard->policy.ghosts.prefetch(key.key->hash);
  }

  [[nodiscard]] std::span<Wanted> keys() { return {keys_.data(), size_}; }

  // Sets the key's hint, and returns its item. That may be garbage: only prefetch it.
  [[nodiscard]] static ItemRef look_up(const Wanted& wanted) {
    // These reads race with writers by design, so they are left out of sanitized builds.
#if defined(CUCKOOD_SANITIZED)
    wanted.key->hint = {wanted.buckets[0]};
    return kNoMatch;
#else
    const Tag tag = tag_of(wanted.key->hash);
    // No branch, since which bucket holds a key is a coin toss.
    const SlotSet slots = wanted.buckets[0]->matching(tag) | wanted.buckets[1]->matching(tag)
                                                                 << Bucket::kSlots;
    const std::uint32_t first = first_slot(slots | 1U << (2 * Bucket::kSlots - 1));
    const SlotHint hint{wanted.buckets[first / Bucket::kSlots], first % Bucket::kSlots};
    wanted.key->hint = hint;
    return hint.bucket->item(hint.index) & -ItemRef{slots != 0};
#endif
  }

  const Engine& engine_;
  // Expanding takes so long that there is time to fetch more, and nothing to do until it has come.
  const std::size_t item_lines_ = kTypicalItemLines * (engine_.config().compresses ? 2 : 1);
  std::size_t size_ = 0;
  std::size_t next_ = 0;
  std::array<Wanted, kMaxKeys> keys_;
};

}  // namespace cuckood::store
