#pragma once

#include <vector>

#include "store/base/prefetch.hpp"
#include "store/base/sizes.hpp"
#include "store/eviction/event.hpp"
#include "store/eviction/reuse.hpp"

namespace cuckood::store {

// Follows the sampled keys, also after their eviction, and sums up how each class is used. It keeps
// the policy's clock. Not thread-safe.
class Usage {
 public:
  struct Band {
    std::array<Reuse, kStages> stages;
    Reuse read_once;        // New items, which still lie among the unread.
    double item_bytes = 0;  // On average. 0 until one is sampled.
    double lru_share = 0;   // Of the cache, if that kept the items last used.
  };

  // The keys are sampled so that this many fit in the cache, unless they are large.
  Usage(double cache_bytes, double keys_that_fit);

  void resize(double cache_bytes) { cache_bytes_ = cache_bytes; }
  void prefetch(Hash hash) const { prefetch_for_reading(&sets_[hash & (sets_.size() - 1)]); }
  void note(const Event& event);
  void remove_expired(Now now);
  // So that it can tell which keys have long been evicted, and forget those first.
  void note_heads(const QueueShapes& queues);

  [[nodiscard]] const Band& band(std::size_t number) const { return bands_[number]; }
  [[nodiscard]] const Reuse& operator[](Queue queue) const {
    return bands_[queue.band()].stages[static_cast<std::size_t>(queue.stage())];
  }
  [[nodiscard]] double item_bytes(std::size_t band) const;
  // The part of what has just been written that went to the queue.
  [[nodiscard]] double share_of_writes(Queue queue) const;
  // The part of the new items that is being read, or is expected to be.
  [[nodiscard]] double share_read() const;

  [[nodiscard]] Epoch now() const { return now_; }
  [[nodiscard]] Epoch age_of_head(Queue queue, const QueueShapes& queues) const;
  // At which LRU would evict.
  [[nodiscard]] Epoch lru_age() const { return lru_age_; }

 private:
  struct Key {
    std::uint32_t fingerprint = 0;
    Epoch used_at = 0;
    Expiry expiry = Expiry::never();
    Queue queue;
    bool is_read_once = false;
    bool is_in_class = false;  // Otherwise it is only known again, until its place is needed.
  };
  struct alignas(kCacheLineBytes) Set : std::array<Key, kCacheLineBytes / sizeof(Key)> {};

  // The part of the cache that a sampled key of that size stands for.
  [[nodiscard]] double share_of(double bytes) const;
  [[nodiscard]] Reuse& class_of(const Key& key);
  [[nodiscard]] std::int64_t epochs_since_eviction(const Key& key) const;
  void follow(Key& key, std::uint32_t fingerprint, const Event& event);
  void take_out_of_class(Key& key, bool is_read);
  void pass_time(double share, Stamp now);
  void measure_lru();

  double cache_bytes_;
  double keys_that_fit_;
  std::vector<Set> sets_;
  std::array<Band, kBands> bands_;
  bool has_seen_expiry_ = false;

  Epoch now_ = 0;
  double epoch_progress_ = 0;
  std::array<Stamp, kEpochsToldApart> epoch_starts_{};  // A ring.
  Epoch lru_age_ = 0;
  PerQueue<Epoch> ages_kept_;
  Epoch heads_noted_at_ = UINT32_MAX;
};

}  // namespace cuckood::store
