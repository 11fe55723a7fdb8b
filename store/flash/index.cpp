#include "store/flash/index.hpp"

#include <algorithm>
#include <cstring>

#include "store/base/key.hpp"
#include "store/base/prefetch.hpp"
#include "store/index/path_search.hpp"

namespace cuckood::store {
namespace {

constexpr std::size_t kFlashKicks = 64;

// One page, as free_a_slot() needs it.
struct FlashTable {
  static constexpr std::uint32_t kSlots = 8;
  static constexpr std::uint32_t kBuckets = kPageBytes / sizeof(FlashEntry) / kSlots;
  static constexpr std::size_t kEntries = std::size_t{kBuckets} * kSlots;
  // Searching a table that is this full would nearly always fail.
  static constexpr std::size_t kFull = kEntries * 97 / 100;
  // Unless the search goes through the whole table.
  static constexpr std::size_t kFullWithReserve = kEntries * 99 / 100;

  std::span<FlashEntry> entries;

  // They depend on nothing else, so an entry keeps its slot when its page is split.
  [[nodiscard]] static std::array<std::uint32_t, 2> homes(Fingerprint fingerprint) {
    const std::uint64_t mixed = XXH3_64bits(&fingerprint, sizeof fingerprint);
    return {static_cast<std::uint32_t>(mixed) % kBuckets,
            static_cast<std::uint32_t>(mixed >> 32) % kBuckets};
  }
  [[nodiscard]] std::span<FlashEntry> bucket(std::uint32_t number) const {
    return entries.subspan(std::size_t{number} * kSlots, kSlots);
  }
  [[nodiscard]] FlashEntry& at(Position place) const { return bucket(place.bucket)[place.slot]; }

  [[nodiscard]] std::optional<std::uint32_t> free_slot(std::uint32_t number) const {
    for (std::uint32_t slot = 0; slot < kSlots; ++slot) {
      if (!bucket(number)[slot].is_used()) return slot;
    }
    return std::nullopt;
  }
  [[nodiscard]] std::array<std::uint32_t, 1> other_buckets(Position place) const {
    const auto [first, second] = homes(at(place).fingerprint);
    return {first == place.bucket ? second : first};
  }
  void move(Position from, Position to) const { at(to) = std::exchange(at(from), {}); }

  // In a fingerprint's buckets. An unused slot only if they have no other.
  [[nodiscard]] FlashEntry& oldest_near(Fingerprint fingerprint, const FlashWindow& window) const {
    const auto both = homes(fingerprint);
    FlashEntry* oldest = bucket(both[0]).data();
    for (const std::uint32_t home : both) {
      for (FlashEntry& slot : bucket(home)) {
        if (slot.is_used() && (!oldest->is_used() || window.age_of(slot) > window.age_of(*oldest)))
          oldest = &slot;
      }
    }
    return *oldest;
  }
};

}  // namespace

std::size_t FlashIndex::part_of(Fingerprint fingerprint) const {
  return std::ranges::upper_bound(parts_, fingerprint, {}, &Part::first) - parts_.begin() - 1;
}

std::span<FlashEntry> FlashIndex::entries_of(std::size_t part) const {
  return {reinterpret_cast<FlashEntry*>(pool_.bytes(parts_[part].page)), FlashTable::kEntries};
}

FlashEntry* FlashIndex::find(Fingerprint fingerprint) const {
  if (parts_.empty()) return nullptr;
  const FlashTable table{entries_of(part_of(fingerprint))};
  const auto homes = FlashTable::homes(fingerprint);
  prefetch_for_reading(table.bucket(homes[1]).data());
  for (const std::uint32_t home : homes) {
    for (FlashEntry& entry : table.bucket(home)) {
      if (entry.fingerprint == fingerprint && entry.is_used()) return &entry;
    }
  }
  return nullptr;
}

void FlashIndex::count(std::size_t part, const FlashEntry& entry, int sign) {
  parts_[part].size += sign;
  totals_.entries += sign;
  totals_.bytes += sign * entry.rough_size();
  if (entry.is_in_ram) totals_.in_ram += sign;
}

void FlashIndex::erase(FlashEntry& entry) {
  count(part_of(entry.fingerprint), entry, -1);
  entry = {};
}

void FlashIndex::set_in_ram(FlashEntry& entry, bool is_in_ram) {
  totals_.in_ram += std::uint64_t{is_in_ram} - entry.is_in_ram;
  entry.is_in_ram = is_in_ram;
}

void FlashIndex::count_eviction(const FlashEntry& entry, const FlashWindow& window) {
  if (entry.is_in_ram || entry.has_expired(window.now)) return;
  ++totals_.evicted;
  totals_.evicted_bytes += entry.rough_size();
}

void FlashIndex::evict(std::size_t part, FlashEntry& entry, const FlashWindow& window) {
  count_eviction(entry, window);
  count(part, std::exchange(entry, {}), -1);
}

void FlashIndex::add_part(std::size_t at, Fingerprint first) {
  const PageId page = pool_.set_aside();
  std::memset(pool_.bytes(page), 0, kPageBytes);
  parts_.insert(parts_.begin() + static_cast<std::ptrdiff_t>(at), {first, page, 0});
}

void FlashIndex::insert(const FlashEntry& entry, const FlashWindow& window,
                        std::size_t most_pages) {
  if (parts_.empty()) add_part(0, first_);
  if (FlashEntry* old = find(entry.fingerprint)) erase(*old);
  for (;;) {
    const std::size_t part = part_of(entry.fingerprint);
    if (place(part, entry, window)) return;
    if (parts_.size() < most_pages && split(part)) continue;
    if (uses_reserve && place(part, entry, window, true)) return;
    if (parts_.size() < most_pages || !even_out(part, window))
      return replace_oldest(part, entry, window);
  }
}

void FlashIndex::insert_all(std::span<FlashEntry> entries, const FlashWindow& window,
                            std::size_t most_pages) {
  // Taken by value, since a packed field cannot be referred to.
  const auto fingerprint_of = [](const FlashEntry& entry) -> Fingerprint {
    return entry.fingerprint;
  };
  std::vector<FlashEntry> with_earlier;
  if (totals_.entries != 0) {
    with_earlier.reserve(totals_.entries + entries.size());
    with_earlier.assign(entries.begin(), entries.end());
    const auto add = [&](const FlashEntry& entry) { with_earlier.push_back(entry); };
    for (Fingerprint from = first_; from != end_;) from = for_each_near(from, window, add);
    std::ranges::sort(entries = with_earlier, {}, fingerprint_of);
  }
  entries = {entries.begin(), std::ranges::unique(entries, {}, fingerprint_of).begin()};
  if (const std::size_t most = most_pages * FlashTable::kFullWithReserve; entries.size() > most) {
    const std::span lost = entries.subspan(most);
    std::ranges::nth_element(entries, lost.begin(), {},
                             [&](const FlashEntry& entry) { return window.age_of(entry); });
    for (const FlashEntry& entry : lost) count_eviction(entry, window);
    std::ranges::sort(entries = entries.first(most), {}, fingerprint_of);
  }
  lay_out(entries, window, pages_to_hold(entries.size(), most_pages));
}

// As many as they would have come to by splitting, unless that is near the limit, which may yet be
// lowered by others who share the memory.
std::size_t FlashIndex::pages_to_hold(std::size_t entries, std::size_t most_pages) {
  const std::size_t usual_pages = entries / (FlashTable::kFull * 2 / 3);
  const std::size_t least_pages = entries / FlashTable::kFull + 1;
  return std::min(most_pages, std::max(least_pages, std::min(usual_pages, most_pages * 7 / 8)));
}

// Pages of one size would all split at the same time.
std::size_t FlashIndex::share_of_page(std::size_t mean, std::uint64_t dice) {
  const std::size_t spread =
      std::min(mean / 2, FlashTable::kFull - std::min(mean, FlashTable::kFull));
  return mean - spread + dice % (2 * spread + 1);
}

void FlashIndex::insert_moved(const FlashEntry& entry, const FlashWindow& window,
                              std::size_t most_pages, std::size_t all_to_come) {
  // If they cannot all fit, the oldest go, as far as their place in the log tells.
  const std::size_t room = most_pages * FlashTable::kFullWithReserve;
  const std::uint64_t span = std::min(window.head, window.length);
  if (window.is_dead(entry) ||
      (all_to_come > room && window.age_of(entry) > span * room / all_to_come))
    return count_eviction(entry, window);

  // Left to split in the middle, the pages behind would stay half empty.
  if (all_to_come != 0 && !parts_.empty() && parts_.size() < most_pages) {
    const std::size_t part = part_of(entry.fingerprint);
    const std::size_t mean = all_to_come / pages_to_hold(all_to_come, most_pages) + 1;
    const std::size_t share =
        share_of_page(std::min(mean, FlashTable::kFullWithReserve), parts_[part].first);
    if (parts_[part].size >= std::max(share, FlashTable::kFull / 3) &&
        entry.fingerprint > parts_[part].first)
      split_at(part, entry.fingerprint);
  }
  insert(entry, window, most_pages);
}

std::vector<FlashEntry> FlashIndex::take_first_page(const FlashWindow& window) {
  std::vector<FlashEntry> taken;
  for_each_near(first_, window, [&](const FlashEntry& entry) { taken.push_back(entry); });
  for (const FlashEntry& entry : taken) count(0, entry, -1);
  if (parts_.empty()) return taken;
  pool_.release_aside(parts_.front().page);
  parts_.erase(parts_.begin());
  if (!parts_.empty()) parts_.front().first = first_;
  return taken;
}

void FlashIndex::lay_out(std::span<const FlashEntry> entries, const FlashWindow& window,
                         std::size_t pages) {
  clear();
  for (; !entries.empty(); --pages) {
    const std::size_t mean = (entries.size() + pages - 1) / pages;
    const std::size_t count = pages == 1 ? mean : share_of_page(mean, dice_.next());
    const std::size_t part = parts_.size();
    add_part(part, part == 0 ? first_ : Fingerprint{entries.front().fingerprint});
    for (const FlashEntry& entry : entries.first(count)) {
      if (!place(part, entry, window, true)) replace_oldest(part, entry, window);
    }
    entries = entries.subspan(count);
  }
}

bool FlashIndex::place(std::size_t part, const FlashEntry& entry, const FlashWindow& window,
                       bool may_use_reserve) {
  FlashTable table{entries_of(part)};
  const auto homes = FlashTable::homes(entry.fingerprint);
  const bool has_room =
      parts_[part].size < (may_use_reserve ? FlashTable::kFullWithReserve : FlashTable::kFull);
  for (const std::uint32_t home : homes) {
    for (FlashEntry& slot : table.bucket(home)) {
      if (slot.is_used() ? window.is_dead(slot) : has_room)
        return put_at(part, slot, entry, window), true;
    }
  }
  if (!has_room) return false;
  const auto freed = free_a_slot(table, homes, may_use_reserve ? kMaxKicksLimit : kFlashKicks);
  if (freed) put_at(part, table.at(freed->position), entry, window);
  return freed.has_value();
}

void FlashIndex::put_at(std::size_t part, FlashEntry& slot, const FlashEntry& entry,
                        const FlashWindow& window) {
  if (slot.is_used()) evict(part, slot, window);
  count(part, slot = entry, 1);
}

void FlashIndex::replace_oldest(std::size_t part, const FlashEntry& entry,
                                const FlashWindow& window) {
  const FlashTable table{entries_of(part)};
  FlashEntry& oldest = table.oldest_near(entry.fingerprint, window);
  // One that is moved or restored may be older than all of them.
  if (oldest.is_used() && window.age_of(entry) > window.age_of(oldest))
    return count_eviction(entry, window);
  put_at(part, oldest, entry, window);
  // The reserve comes back for the next restart.
  if (parts_[part].size > FlashTable::kFull && !uses_reserve)
    evict(part, table.oldest_near(entry.fingerprint, window), window);
}

// At a random point in the middle third. Equal halves would all fill at the same time, and the
// index would double at once. Evicting small items to pay for that adds entries, and so splits,
// faster than it frees memory.
bool FlashIndex::split(std::size_t part) {
  const Fingerprint third = width_of(part) / 3;
  if (third == 0 || pool_.is_exhausted()) return false;
  split_at(part, parts_[part].first + third + dice_.next() % third);
  return true;
}

void FlashIndex::split_at(std::size_t part, Fingerprint middle) {
  add_part(part + 1, middle);
  const std::span<FlashEntry> lower = entries_of(part);
  const std::span<FlashEntry> upper = entries_of(part + 1);
  for (std::size_t slot = 0; slot < lower.size(); ++slot) {
    if (!lower[slot].is_used() || lower[slot].fingerprint < middle) continue;
    upper[slot] = std::exchange(lower[slot], {});
    --parts_[part].size;
    ++parts_[part + 1].size;
  }
}

void FlashIndex::move_entries(std::size_t from, std::size_t to, Fingerprint first, Fingerprint end,
                              const FlashWindow& window) {
  for (FlashEntry& slot : entries_of(from)) {
    if (!slot.is_used() || slot.fingerprint < first || slot.fingerprint >= end) continue;
    if (window.is_dead(slot)) {
      evict(from, slot, window);
      continue;
    }
    const FlashEntry entry = std::exchange(slot, {});
    count(from, entry, -1);
    if (!place(to, entry, window)) replace_oldest(to, entry, window);
  }
}

// At the limit, a page that is wider than its neighbours loses younger entries than they do.
bool FlashIndex::even_out(std::size_t part, const FlashWindow& window) {
  std::size_t other = part + 1 < parts_.size() ? part + 1 : part;
  if (part != 0 && width_of(part - 1) < width_of(other)) other = part - 1;
  const Fingerprint excess = width_of(part) - std::min(width_of(part), width_of(other));
  if (excess <= 1 + width_of(part) / 32) return false;
  Fingerprint& boundary = parts_[std::max(part, other)].first;
  boundary = other < part ? boundary + excess / 2 : boundary - excess / 2;
  move_entries(part, other, parts_[other].first, end_of(other), window);
  return true;
}

void FlashIndex::merge_with_next(std::size_t part, const FlashWindow& window) {
  move_entries(part + 1, part, first_, end_, window);
  pool_.release_aside(parts_[part + 1].page);
  parts_.erase(parts_.begin() + static_cast<std::ptrdiff_t>(part) + 1);
}

void FlashIndex::remove_dead(std::size_t part, const FlashWindow& window) {
  for (FlashEntry& entry : entries_of(part)) {
    if (entry.is_used() && window.is_dead(entry)) evict(part, entry, window);
  }
}

bool FlashIndex::sweep_step(const FlashWindow& window, std::size_t most_pages) {
  const bool must_shrink = parts_.size() > most_pages;
  if (const std::size_t part = next_to_sweep_++; part < parts_.size()) {
    remove_dead(part, window);
    if (part + 1 < parts_.size() &&
        (must_shrink || parts_[part].size + parts_[part + 1].size < FlashTable::kEntries / 2)) {
      merge_with_next(part, window);
    }
  }
  if (next_to_sweep_ >= parts_.size()) next_to_sweep_ = 0;
  return next_to_sweep_ != 0;
}

void FlashIndex::drop_a_page(const FlashWindow& window) {
  if (parts_.size() < 2) return;
  const std::size_t part = next_to_sweep_++ % (parts_.size() - 1);
  for (FlashEntry& entry : entries_of(part + 1)) {
    if (entry.is_used()) evict(part + 1, entry, window);
  }
  merge_with_next(part, window);
}

void FlashIndex::clear() {
  for (const Part& part : parts_) pool_.release_aside(part.page);
  parts_.clear();
  totals_.entries = totals_.bytes = totals_.in_ram = 0;
}

}  // namespace cuckood::store
