#pragma once

#include <array>

#include "store/base/prefetch.hpp"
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
      for (const Bucket* bucket : key.buckets) prefetch_for_reading(bucket);
    }
    const ItemRef end_of_pool = ItemRef{pool_.known_pages()} * kPageBytes;
    for (Wanted& key : keys()) {
      const ItemRef found = look_up(key);
      const ItemRef item = found + sizeof(Item) <= end_of_pool ? found : kNoMatch;
      key.item = pool_.address(item);
      key.page = pool_.records() + page_of(item);
      key.looks_absent = item == kNoMatch;
    }
    for (const Wanted& key : keys()) prefetch_for_reading(key.item);
    for (std::size_t i = 0; i < kLead; ++i) prefetch_early_if_absent(i);
    for (std::size_t i = 0; i < kLead; ++i) prefetch_for_use(i);
  }

  // Call before using each key, in order.
  void advance() {
    prefetch_for_use(next_ + kLead);
    prefetch_rest_of_item(next_ + kLead / 2);
    ++next_;
  }

 private:
  // A lock is fetched late, or another worker would take its cache line back first.
  static constexpr std::size_t kLead = 4;
  // The processor sees for itself that a longer item is being copied.
  static constexpr std::size_t kMostItemBytes = 16 * kCacheLineBytes;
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

  void prefetch_for_use(std::size_t position) const {
    if (position >= size_) return;
    prefetch_early_if_absent(position + kLead);
    const Wanted& key = keys_[position];
    key.shard->mutex.prefetch();
    if (key.key->tenant != kOtherKeys) key.shard->policy.prefetch_tally(key.key->tenant);
    if (key.looks_absent) {
      if (!key.may_create) return;
      key.shard->log.prefetch_room();
      key.shard->index.prefetch_counts();
      return;
    }
    // An overwrite asks how old the item's page is.
    if (key.may_create) prefetch_for_reading(key.page);
    for (std::size_t line = 1; line < item_lines_; ++line) {
      prefetch_for_reading(key.item + line * kCacheLineBytes);
    }
  }

  // By now its header has come. That may be garbage, but it lies in the pool and is safe to read.
  void prefetch_rest_of_item(std::size_t position) const {
    if (position >= size_ || keys_[position].looks_absent) return;
    const char* item = keys_[position].item;
    const std::size_t bytes = std::min(reinterpret_cast<const Item*>(item)->size(), kMostItemBytes);
    for (std::size_t at = item_lines_ * kCacheLineBytes; at < bytes; at += kCacheLineBytes)
      prefetch_for_reading(item + at);
    prefetch_for_reading(item + bytes - 1);
  }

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

  // Sets the key's hint, and returns its item. That may be garbage.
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
  const PagePool& pool_ = engine_.shards().front()->pool();
  // Expanding takes so long that there is time to fetch more, and nothing to do until it has come.
  const std::size_t item_lines_ = kTypicalItemLines * (engine_.config().compresses ? 2 : 1);
  std::size_t size_ = 0;
  std::size_t next_ = 0;
  std::array<Wanted, kMaxKeys> keys_;
};

}  // namespace cuckood::store
