#pragma once

#include <bitset>
#include <mutex>

#include "store/compression/large_value_compressor.hpp"
#include "store/compression/page_compressor.hpp"

namespace cuckood::store {

// Compresses an engine's values in the background. It runs the compressors, removes dictionaries
// that are no longer needed, and has the memory limit pay for it all. The engine expands them.
class Compression final : private Feature, private Recoder {
 public:
  explicit Compression(Engine& engine);

 private:
  bool step(Now now) override { return compress_some(now, false); }
  void begin_flush() override { ++flush_edges_; }
  void end_flush() override { ++flush_edges_; }
  void forget(const TenantSet& tenants) override;
  void set_loading(bool is_loading) override;
  [[nodiscard]] std::size_t least_bytes() const override { return 2 * paid_bytes_; }
  void add_to(Stats& stats) override;
  void reset_counts() override;
  void add_training_jobs();

  void note_large_value(std::size_t shard, Hash hash, const Item& item, Now now) override;
  void note_change(std::size_t shard, const ItemLog& log) override;
  // A step would drop the dictionaries of items that are yet to be loaded.
  bool make_room(Now now) override { return !is_loading_ && compress_some(now, true); }

  void set_paused(bool is_paused) override;
  DictionaryId adopt(std::string_view dictionary) override;
  void release_adopted() override;

  bool compress_some(Now now, bool is_in_a_hurry);
  void pay_for_memory();
  void take_stock(Now now);
  void drop_or_retire_dictionaries(const std::vector<std::size_t>& items_by_dictionary);

  Engine& engine_;
  SharedState& shared_ = engine_.shared();
  Backlogs backlogs_ = Backlogs(shared_.config.shards);
  Relaxed<Stamp> woken_at_;
  std::atomic<std::uint64_t> flush_edges_{0};  // Odd during a flush.
  bool is_loading_ = false;
  TimeSpent time_;

  std::mutex mutex_;  // Guards a step.
  Learners learners_{shared_};
  PageCompressor pages_{shared_, engine_.shards(), backlogs_, learners_};
  LargeValueCompressor large_values_{engine_, backlogs_};
  bool is_paused_ = false;
  std::bitset<kDictionaryIds> adopted_;
  std::uint64_t flush_edges_seen_ = 0;
  Tick next_stocktaking_ = 0;
  std::size_t most_working_bytes_ = 0;  // The heap may keep what has been freed.
  Relaxed<std::size_t> paid_bytes_;
};

}  // namespace cuckood::store
