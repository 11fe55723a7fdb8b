#pragma once

#include <functional>

#include "store/item_view.hpp"
#include "store/shard/shard.hpp"

namespace cuckood::store {

// Goes through the stored items in short steps, holding no lock in between.
//
// It follows each shard's queues from head to end, oldest page first, and leaves the shard when it
// is at the end of all of them. Items move only to an end, or to where their page was, so one that
// stays stored is seen at least once, whatever the index does meanwhile. One that is moved may be
// seen again. So that writers cannot keep it going for ever, it leaves a shard after twice as many
// pages as the shard had.
class Scan {
 public:
  // Called under a shard's lock, with a live item.
  using Visit = std::function<void(ItemView)>;

  explicit Scan(const Shards& shards) : shards_{shards} {}

  [[nodiscard]] bool done() const { return shard_ == shards_.size(); }
  // Visits at most `max_items`, from a few pages.
  void step(std::size_t max_items, Now now, const Visit& visit);
  // Erases the items with any of the prefixes, from about a page. It misses none: where step()
  // would leave a shard, this keeps the writers out until it is through.
  void erase_step(std::span<const std::string> prefixes);

 private:
  struct Cursor {
    PageId page = kNoPage;  // None until the queue has been entered.
    Stamp opened_at = 0;
    Stamp written_at = 0;
    std::size_t offset = 0;
  };

  // Moves the queue's cursor on to what has not been seen. Returns false if there is nothing.
  [[nodiscard]] bool advance(const Shard& shard, Queue queue);
  [[nodiscard]] Cursor* oldest_unseen(const Shard& shard);
  void leave_shard();

  const Shards& shards_;
  std::size_t shard_ = 0;
  PerQueue<Cursor> cursors_;
  std::optional<std::ptrdiff_t> pages_left_;  // None until the shard has been entered.
};

}  // namespace cuckood::store
