#pragma once

#include <future>
#include <optional>
#include <string>
#include <vector>

#include "store/engine/engine.hpp"
#include "store/snapshot/records.hpp"

namespace cuckood::store::snapshot {

// Stores the items of a snapshot or a handover, in batches. With several threads, each has some
// of the shards, and they store one batch while the caller reads the next.
class Restorer {
 public:
  Restorer(Engine& engine, Now now, std::size_t threads);

  // For a value of less than a page.
  void add(const SavedItem& item, std::string_view key, std::string_view value);
  // Returns once all that was added is in the store.
  void finish();
  // Outside any batch, so call finish() first.
  void store_now(const SavedItem& item, const Key& key, Value value);
  void set_time(Now now) { now_ = now; }

  std::atomic<std::size_t> refused{0};  // For lack of room.

 private:
  struct Pending {
    SavedItem item;
    Hash hash;
    std::size_t value_size;
  };
  // One thread's part of a batch.
  struct Part {
    std::vector<Pending> items;
    std::string bytes;  // Each item's key, and then its value.
  };

  void store_and_clear(Part& part);
  void start_storing();
  void go_on_alone();
  void wait();

  Engine& engine_;
  Now now_;
  std::vector<Part> filling_;
  std::size_t filled_bytes_ = 0;
  std::vector<Part> storing_;
  std::vector<std::future<void>> threads_;  // Last, so that they are waited for first.
};

}  // namespace cuckood::store::snapshot
