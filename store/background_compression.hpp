#pragma once

#include "store/large_value_compressor.hpp"
#include "store/maintenance/page_compressor.hpp"

namespace cuckood::store {

// All of a store's compression but the expanding: it runs the compressors, removes dictionaries
// that are no longer needed, and has the memory limit pay for it all.
class BackgroundCompression {
 public:
  BackgroundCompression(Store& store, SharedState& shared, const Shards& shards);

  // Returns false if there was nothing to do. A writer that needs the room is in a hurry.
  bool step(Now now, bool is_in_a_hurry = false);
  // For when no other thread uses it. To be called after adding a dictionary.
  void pay_for_memory();

  // Thread-safe. Calls flush(). Nothing that was learnt before it ends is used for later values.
  template <class Flush>
  void forget_during(Flush flush) {
    ++flush_edges_;
    flush();
    ++flush_edges_;
  }

  [[nodiscard]] Trainer& trainer() { return learner_.trainer(); }
  TimeSpent time;

 private:
  void take_stock(Now now);
  void drop_or_retire_dictionaries(const std::vector<std::size_t>& items_by_dictionary);

  Store& store_;
  SharedState& shared_;
  const Shards& shards_;
  std::mutex mutex_;  // Guards a step.
  Learner learner_;
  PageCompressor pages_{shared_, shards_, learner_};
  LargeValueCompressor large_values_;

  std::atomic<std::uint64_t> flush_edges_{0};  // Odd during a flush.
  std::uint64_t flush_edges_seen_ = 0;
  Tick next_stocktaking_ = 0;
  std::size_t most_working_bytes_ = 0;  // The heap may keep what has been freed.
};

}  // namespace cuckood::store
