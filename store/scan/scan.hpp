#pragma once

#include <functional>

#include "store/scan/key_scan.hpp"
#include "store/shard/shard.hpp"

namespace cuckood::store {

// Goes through the stored items in short steps, holding no lock in between.
//
// It follows each shard's queues from head to end, oldest page first, and leaves the shard when it
// is at the end of all of them. Items move only to an end, or to where their page was, so one that
// stays stored is seen at least once, whatever the index does meanwhile. One that is moved may be
// seen again. So that writers cannot keep it going for ever, after twice as many pages as the shard
// had it passes over the items that have been written since it came there.
class Scan final : public KeyScan {
 public:
  // Called under a shard's lock, with a live item.
  using Visit = std::function<void(ItemView)>;

  // It goes through the queues of those tenants.
  explicit Scan(const Shards& shards, const TenantSet& tenants = kAllTenants)
      : shards_{shards}, tenants_{tenants} {}

  [[nodiscard]] bool done() const { return shard_ == shards_.size(); }
  // A measure of its work.
  [[nodiscard]] std::size_t pages_passed() const { return pages_passed_; }

  // Visits at most `max_items`, from a few pages.
  void step(std::size_t max_items, Now now, const Visit& visit);
  State list(std::size_t most_items, Now now, const List& list_item) override {
    step(most_items, now, [&](ItemView item) { list_item(item.key(), item.facts()); });
    return was_outrun_ ? State::kOutrun : done() ? State::kDone : State::kGoingOn;
  }
  // Has `change` erase or move the items of about a page, from an offset on. If writers outrun it,
  // it keeps them out until it is through.
  using Change = std::function<void(Shard&, PageId, std::size_t from)>;
  void change_step(const Change& change);

 private:
  struct Cursor {
    Queue queue;
    PageId page = kNoPage;  // None until the queue has been entered.
    Stamp opened_at = 0;
    Stamp written_at = 0;
    std::size_t offset = 0;
    // A page that it has been through, from which to find the way on if its own is freed.
    PageId anchor = kNoPage;
    Stamp anchor_opened_at = 0;
  };

  // Moves it on to what has not been seen. Returns false if there is nothing.
  [[nodiscard]] bool advance(const Shard& shard, Cursor& cursor);
  [[nodiscard]] Cursor* oldest_unseen(const Shard& shard);
  [[nodiscard]] bool has_gone_round(std::size_t times) const {
    return pages_entered_ > times * pages_at_first_.value_or(0);
  }
  void leave_shard();

  const Shards& shards_;
  const TenantSet tenants_;
  std::size_t shard_ = 0;
  std::vector<Cursor> cursors_;  // In the order of the log's queues.
  std::size_t pages_passed_ = 0;
  bool was_outrun_ = false;
  // As they were when it came to the shard.
  std::optional<std::size_t> pages_at_first_;
  std::uint64_t cas_at_first_ = 0;
  std::size_t pages_entered_ = 0;
};

}  // namespace cuckood::store
