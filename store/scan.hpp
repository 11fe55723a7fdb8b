#pragma once

#include <functional>

#include "store/eviction/reclaimer.hpp"

namespace cuckood::store {

// Goes through the stored items in short steps, holding no lock in between.
//
// It follows each shard's queues from head to end, the way items move, so an item that stays
// stored is seen at least once, whatever the index does meanwhile. One that is moved may be seen
// again. So that writers cannot keep it going for ever, it leaves a shard after twice as many pages
// as the shard had.
class Scan {
 public:
  // Called under a shard's lock, with a live item and the size of its value.
  using Visit = std::function<void(const Item&, std::size_t)>;

  explicit Scan(const Shards& shards) : shards_{shards} {}

  [[nodiscard]] bool done() const { return shard_ == shards_.size(); }
  // Visits at most `max_items`, from one page.
  void step(std::size_t max_items, Now now, const Visit& visit);

 private:
  [[nodiscard]] PageId resume(const Shard& shard);
  void enter(const Shard& shard, PageId page);
  void next_queue();

  const Shards& shards_;
  std::size_t shard_ = 0;
  Queue queue_ = Queue::kSmall;
  PageId page_ = kNoPage;  // None until the queue has been entered.
  Stamp page_stamp_ = 0;
  std::size_t offset_ = 0;
  std::size_t pages_left_ = 0;
};

}  // namespace cuckood::store
