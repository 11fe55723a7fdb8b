#pragma once

#include "store/eviction/ghost_filter.hpp"

namespace cuckood::store {

// The keys that a shard has lately evicted, in a filter that suits its number of items.
//
// A filter cannot be resized, since it does not have the keys. So a new one takes over, and the old
// one is consulted until all that it knows has lapsed. Guarded by the shard's lock, except for
// prefetch().
class Ghosts {
 public:
  explicit Ghosts(PagePool& pool) : filters_{GhostFilter{pool}, GhostFilter{pool}} {}

  // It remembers as many evictions as there are items. If the present filter is far from suiting
  // that many, this starts on a new one.
  void fit(std::size_t items);
  void clear();

  [[nodiscard]] bool wants_page() const { return other().wants_page(); }
  void add_page(PageId zeroed);
  [[nodiscard]] std::size_t pages() const { return current().pages() + other().pages(); }

  void remember(Hash hash);
  // Whether the key is remembered. If so, it is forgotten.
  [[nodiscard]] bool recall(Hash hash) {
    return current().recall(hash) || (other().pages() != 0 && other().recall(hash));
  }
  void prefetch(Hash hash) const { current().prefetch(hash); }

 private:
  [[nodiscard]] const GhostFilter& current() const { return filters_[current_]; }
  [[nodiscard]] GhostFilter& current() { return filters_[current_]; }
  // Empty, being built, or on its way out.
  [[nodiscard]] const GhostFilter& other() const { return filters_[1 - current_]; }
  [[nodiscard]] GhostFilter& other() { return filters_[1 - current_]; }

  std::array<GhostFilter, 2> filters_;
  Relaxed<std::size_t> current_;
  alignas(kCacheLineBytes) std::size_t window_ = 0;
  std::size_t remembered_in_current_ = 0;
};

}  // namespace cuckood::store
