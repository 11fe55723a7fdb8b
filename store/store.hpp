#pragma once

#include "store/base/disk.hpp"
#include "store/engine/background_threads.hpp"
#include "store/engine/fetch.hpp"
#include "store/engine/prefetcher.hpp"
#include "store/handover/inflow.hpp"
#include "store/handover/outflow.hpp"
#include "store/scan/item_sample.hpp"
#include "store/scan/prefix_deleter.hpp"
#include "store/scan/tenant_sorter.hpp"
#include "store/snapshot/snapshot.hpp"
#include "store/values/value_joiner.hpp"
#include "store/values/value_reader.hpp"
#include "store/values/value_unpacker.hpp"

// With store/base, this header is all that the server sees of the store.

namespace cuckood::store {

class Compression;
class Flash;

// The engine, joined to its features. Thread-safe.
class Store final : public Engine {
 public:
  Store(const Config& config, const Clock& clock);
  ~Store();

  // For entries that may be elsewhere. `wake` is never called once the result has gone.
  [[nodiscard]] std::unique_ptr<Fetch> fetch(std::span<const Wanted> keys, const Waker& wake,
                                             Now now);
  // Run in order, they list every item that stays unchanged meanwhile, and a few twice.
  [[nodiscard]] std::vector<std::unique_ptr<KeyScan>> key_scans(const Waker& wake);
  [[nodiscard]] PrefixDeleter& prefix_deleter() { return prefix_deleter_; }

  // The two sides of a handover.
  [[nodiscard]] handover::Inflow& inflow() { return inflow_; }
  [[nodiscard]] std::unique_ptr<handover::Outflow> outflow(handover::Switch terms,
                                                           handover::Progress& progress,
                                                           Waker wake);

  // No other thread may use the store during these two. See snapshot/snapshot.hpp.
  std::size_t save(const snapshot::Sink& sink, snapshot::Items items = snapshot::Items::kKept);
  [[nodiscard]] snapshot::Loaded load(const snapshot::Source& source, std::size_t threads = 1);

  // From now on, evicted items go to the disk, which must outlive all use of the store. Call it at
  // most once, while the store is empty and no other thread uses it. The store must evict.
  void use_disk(Disk& disk, const FlashConfig& config);
  // Nothing if there is no disk.
  [[nodiscard]] std::optional<DiskSizes> disk_sizes() const;
  void set_least_item_bytes_on_disk(std::size_t bytes);

 private:
  using Engine::add, Engine::reclaimer, Engine::shard_for, Engine::shards, Engine::shared;

  PrefixDeleter prefix_deleter_{*this};
  TenantSorter tenant_sorter_{*this};
  std::unique_ptr<Compression> compression_;  // Null unless it compresses.
  std::unique_ptr<Flash> flash_;              // Null unless there is a disk.
  handover::Inflow inflow_{*this};
};

}  // namespace cuckood::store
