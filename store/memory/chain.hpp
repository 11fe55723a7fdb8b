#pragma once

#include <string_view>
#include <utility>

#include "store/memory/page_pool.hpp"

namespace cuckood::store {

// A hold on the whole pages of a large value. They never change, and go back to the pool with the
// last hold, so a reply can be sent from them while the item is replaced or evicted.
//
// Pages that no item holds count as transfers. Must not outlive the pool.
class Chain {
 public:
  Chain() = default;

  // Takes over full pages that are counted as transfers.
  Chain(PagePool& pool, PageList pages) : pool_{&pool}, first_{pages.first} {
    Page& first = pool[first_];
    first.chain_holders = 1;
    first.chain_pages = static_cast<std::uint32_t>(pages.size);
    first.previous = pages.last;
  }

  // A further hold on an item's chain. The caller has the shard's lock.
  static Chain share(PagePool& pool, PageId first) {
    pool[first].chain_holders.fetch_add(1, std::memory_order_relaxed);
    return Chain{&pool, first};
  }

  // An item's hold is stored as the first page's id. These two convert to and from that.
  void give_to_item() && {
    pool_->count_transfer(-static_cast<std::ptrdiff_t>(pages()));
    first_ = kNoPage;
  }
  static Chain take_from_item(PagePool& pool, PageId first) {
    pool.count_transfer(pool[first].chain_pages);
    return Chain{&pool, first};
  }

  Chain(Chain&& other) noexcept
      : pool_{other.pool_}, first_{std::exchange(other.first_, kNoPage)} {}
  Chain& operator=(Chain&& other) noexcept {
    std::swap(pool_, other.pool_);
    std::swap(first_, other.first_);
    return *this;
  }
  ~Chain() {
    if (!empty()) let_go();
  }

  [[nodiscard]] bool empty() const { return first_ == kNoPage; }
  [[nodiscard]] PageId id() const { return first_; }
  [[nodiscard]] std::size_t pages() const {
    return empty() ? 0 : (*pool_)[first_].chain_pages.get();
  }
  [[nodiscard]] std::size_t size() const { return pages() * kPageBytes; }

  // Gives the pages in order. Somebody must hold them meanwhile.
  class Reader {
   public:
    explicit Reader(const Chain& chain) : pool_{chain.pool_}, page_{chain.first_} {}

    [[nodiscard]] bool done() const { return page_ == kNoPage; }
    std::string_view next() {
      return {pool_->bytes(std::exchange(page_, (*pool_)[page_].next)), kPageBytes};
    }

   private:
    const PagePool* pool_;
    PageId page_;
  };

  // Calls visit(std::string_view) with each page in order, while it returns true.
  template <class Visit>
  void for_each_piece(Visit visit) const {
    for (Reader pages{*this}; !pages.done() && visit(pages.next());) {
    }
  }

 private:
  Chain(PagePool* pool, PageId first) : pool_{pool}, first_{first} {}

  void let_go() {
    Page& first = (*pool_)[first_];
    if (first.chain_holders.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
    pool_->count_transfer(-static_cast<std::ptrdiff_t>(first.chain_pages));
    pool_->release(PageList{first_, first.previous, first.chain_pages});
  }

  PagePool* pool_ = nullptr;
  PageId first_ = kNoPage;
};

}  // namespace cuckood::store
