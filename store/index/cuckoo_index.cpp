#include "store/index/cuckoo_index.hpp"

#include <algorithm>
#include <functional>

#include "store/base/prefetch.hpp"

namespace cuckood::store {
namespace {

// Even with one kick allowed, a search fails below this load only through colliding keys.
constexpr std::size_t kSparseLoadPercent = 60;
constexpr std::size_t kMostGrowth = 8;

}  // namespace

CuckooIndex::CuckooIndex(PagePool& pool, std::size_t max_kicks, std::uint64_t seed)
    : max_kicks_{max_kicks}, pool_{pool}, seeds_{seed} {
  current().seed = seeds_.next() | 1;
}

Slot CuckooIndex::place(Hash hash, ItemRef item, std::size_t max_kicks) {
  const auto [slot, kicks] = current().insert(hash, item, max_kicks);
  if (!slot) return {};
  ++size_;
  if (kicks != 0) {
    events_.kicks += kicks;
    events_.longest_path = std::max<std::uint64_t>(events_.longest_path, kicks);
  }
  return slot;
}

Slot CuckooIndex::insert(Hash hash, ItemRef item) { return place(hash, item, max_kicks_); }

Slot CuckooIndex::stash(Hash hash, ItemRef item) {
  for (Bucket& bucket : stash_) {
    if (bucket.free_slots() == 0) continue;
    const Slot slot{&bucket, first_slot(bucket.free_slots())};
    bucket.put(slot.index, tag_of(hash), item);
    ++stashed_;
    ++size_;
    return slot;
  }
  return {};
}

void CuckooIndex::erase(Slot slot) {
  slot.clear();
  --size_;
  if (stashed_ == 0) return;
  for (const Bucket& bucket : stash_) {
    if (&bucket == slot.bucket) --stashed_;
  }
}

void CuckooIndex::clear() {
  for (Table& table : tables_) table.buckets.plan(pool_, 0);
  stash_ = {};
  size_ = stashed_ = 0;
  phase_ = Phase::kIdle;
}

bool CuckooIndex::is_sparse() const { return size_ * 100 < slots() * kSparseLoadPercent; }

std::optional<Rebuild> CuckooIndex::remedy() const {
  if (!is_sparse()) return Rebuild::kGrow;
  if (reseeding_is_futile_ && stashed_ != 0) return std::nullopt;
  return Rebuild::kReseed;
}

void CuckooIndex::expect(std::size_t entries) {
  expected_pages_ = std::bit_ceil(entries / (PagedArray<Bucket>::kPerPage * Bucket::kSlots) + 1);
}

// Writers clear the new table, so it must be in proportion to what they have stored so far.
std::size_t CuckooIndex::grown_pages() const {
  const std::size_t pages = current().buckets.pages();
  std::size_t on_the_way = expected_pages_;
  while (on_the_way > kMostGrowth * pages) on_the_way /= kMostGrowth;
  return std::max(2 * pages, on_the_way);
}

void CuckooIndex::begin_rebuild(Rebuild kind) {
  if (is_rebuilding()) return;
  // A full table of the same size would have no room for the writes that come meanwhile.
  if (kind == Rebuild::kReseed && !is_sparse()) kind = Rebuild::kGrow;
  std::size_t pages = current().buckets.pages();
  if (kind == Rebuild::kGrow) pages = grown_pages();
  if (kind == Rebuild::kShrink) pages /= 2;
  // With the same seed, migration writes the new table in nearly the order it reads the old.
  other().seed = kind == Rebuild::kReseed ? seeds_.next() | 1 : current().seed.get();
  other().buckets.plan(pool_, std::max<std::size_t>(pages, 1));
  kind_ = kind;
  phase_ = Phase::kGathering;
}

void CuckooIndex::add_page(PageId zeroed) {
  other().buckets.add(pool_, zeroed);
  if (!other().buckets.complete()) return;
  current_ ^= 1;
  migrated_buckets_ = 0;
  const bool is_first_table = other().buckets.size() == 0;
  phase_ = is_first_table ? Phase::kIdle : Phase::kMigrating;
  if (is_first_table) return;
  if (kind_ == Rebuild::kGrow) ++events_.grows;
  if (kind_ == Rebuild::kShrink) ++events_.shrinks;
  if (kind_ == Rebuild::kReseed) ++events_.reseeds;
}

void CuckooIndex::abandon_rebuild(Items& items) { end_rebuild(items); }

void CuckooIndex::migrate_step(Items& items) {
  // The stash goes first, so that writers need not wait for the rest.
  if (migrated_buckets_ == 0) rehome(stash_, items);
  static_assert(PagedArray<Bucket>::kPerPage % kBucketsPerStep == 0);
  rehome({&other().buckets[migrated_buckets_], kBucketsPerStep}, items);
  migrated_buckets_ += kBucketsPerStep;
  if (migrated_buckets_ == other().buckets.size()) end_rebuild(items);
}

void CuckooIndex::end_rebuild(Items& items) {
  other().buckets.plan(pool_, 0);
  phase_ = Phase::kIdle;
  rehome(stash_, items);
  reseeding_is_futile_ = kind_ == Rebuild::kReseed && stashed_ != 0;
}

// Three passes, so that the cache misses on the items overlap, and then those on the new buckets.
void CuckooIndex::rehome(std::span<Bucket> buckets, Items& items) {
  std::array<ItemRef, kBucketsPerStep * Bucket::kSlots> refs;
  std::array<Hash, refs.size()> hashes;
  std::size_t count = 0;
  for (Bucket& bucket : buckets) {
    for (std::uint32_t index = 0; index < Bucket::kSlots; ++index) {
      if (bucket.tags[index] == 0) continue;
      items.prefetch(refs[count++] = bucket.item(index));
      erase({&bucket, index});
    }
  }
  for (std::size_t i = 0; i < count; ++i) {
    hashes[i] = items.hash(refs[i]);
    for (const std::uint32_t home : homes(hashes[i]))
      prefetch_for_reading(&current().buckets[home]);
  }
  for (std::size_t i = 0; i < count; ++i) {
    // Max-kicks decides when to rebuild. Finishing a rebuild must not depend on it.
    if (!place(hashes[i], refs[i], kMaxKicksLimit) && !stash(hashes[i], refs[i])) {
      items.lost(refs[i]);
    }
  }
}

}  // namespace cuckood::store
