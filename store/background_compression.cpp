#include "store/background_compression.hpp"

#include <algorithm>

namespace cuckood::store {

BackgroundCompression::BackgroundCompression(Store& store, SharedState& shared,
                                             const Shards& shards)
    : store_{store},
      shared_{shared},
      shards_{shards},
      learner_{shared.dictionaries, shared.config.memory_bytes},
      large_values_{store, shared, shards} {
  pay_for_memory();
}

bool BackgroundCompression::step(Now now, bool is_in_a_hurry) {
  const std::scoped_lock lock{mutex_};
  const std::uint64_t edges = flush_edges_;
  if (edges % 2 != 0) return false;
  if (std::exchange(flush_edges_seen_, edges) != edges) {
    pages_.abandon_page();
    pages_.retire(kNoDictionary);
    learner_.forget();
    next_stocktaking_ = 0;
  }
  if (!pages_.is_amid_page()) {
    learner_.review(now);
    if (now.tick >= next_stocktaking_) take_stock(now);
  }

  const auto start = std::chrono::steady_clock::now();
  if (is_in_a_hurry) pages_.hurry();
  const bool worked_on_pages = pages_.step(now);
  if (!large_values_.step(now, is_in_a_hurry) && !worked_on_pages) return false;
  time.add(std::chrono::steady_clock::now() - start);
  pay_for_memory();
  return true;
}

void BackgroundCompression::pay_for_memory() {
  constexpr std::size_t kTotalsBytes = kDictionaryIds * sizeof(std::size_t);
  most_working_bytes_ =
      std::max(most_working_bytes_,
               learner_.memory_bytes() + pages_.memory_bytes() + large_values_.memory_bytes());
  const std::size_t bytes = most_working_bytes_ + shared_.dictionaries.memory_bytes() +
                            (shared_.config.readers + 1) * bytes_to_expand() +
                            shards_.size() * kTotalsBytes;
  constexpr auto kUse = PagePool::Outside::kCompression;
  if (bytes != shared_.pool.outside_bytes(kUse)) shared_.pool.set_outside_bytes(kUse, bytes);
}

void BackgroundCompression::take_stock(Now now) {
  next_stocktaking_ = now.tick + 1;
  const CompressedTotals totals = store_.compressed_totals();
  drop_or_retire_dictionaries(totals.items_by_dictionary);
  pay_for_memory();
  // The room that is still free will probably go the same way.
  const double gain = static_cast<double>(totals.plain_bytes - totals.stored_bytes) /
                      static_cast<double>(std::max<std::size_t>(totals.bytes_of_all_items, 1));
  shared_.policy.resize(static_cast<double>(shared_.pool.limit_pages() * kPageBytes) * (1 + gain));
}

// Only a step makes an item name a dictionary, so one that has no items gets none.
void BackgroundCompression::drop_or_retire_dictionaries(
    const std::vector<std::size_t>& items_by_dictionary) {
  DictionaryId least_used = kNoDictionary;
  for (DictionaryId id = kDictionaryIds - 1; id != kNoDictionary; --id) {
    if (shared_.dictionaries[id] == nullptr || id == learner_.dictionary()) continue;
    if (items_by_dictionary[id] == 0) {
      shared_.dictionaries.set(id, nullptr);
      if (pages_.retiring() == id) pages_.retire(kNoDictionary);
    } else if (least_used == kNoDictionary ||
               items_by_dictionary[id] < items_by_dictionary[least_used]) {
      least_used = id;
    }
  }
  // Or a few items that are never evicted could end all learning.
  if (!learner_.has_room_for_dictionary() && pages_.retiring() == kNoDictionary)
    pages_.retire(least_used);
}

}  // namespace cuckood::store
