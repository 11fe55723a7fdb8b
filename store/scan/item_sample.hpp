#pragma once

#include "store/base/random.hpp"
#include "store/engine/engine.hpp"

namespace cuckood::store {

// Goes through a fair sample of the items in RAM, a page at a step. A page's chance is in
// proportion to its memory, with that of its large values. A small store is seen whole.
class ItemSample {
 public:
  // Called under a shard's lock, with a live item and the number of items that it stands for.
  using Visit = std::function<void(ItemView, double weight)>;

  explicit ItemSample(Engine& engine);

  [[nodiscard]] bool done() const { return next_page_ == end_; }
  void step(Now now, const Visit& visit);

  // How far a sum of bytes may be off, 19 times in 20, as a share of all bytes.
  [[nodiscard]] double error_share() const;

 private:
  // Pages are laid end to end and cut into strides, each with one point. This moves on over that
  // many pages, and returns how many points it passed.
  [[nodiscard]] std::size_t points_in_next(std::size_t pages);

  Engine& engine_;
  const PageId end_;
  const std::size_t stride_;
  Random random_;
  PageId next_page_ = 0;
  std::size_t position_ = 0;
  std::size_t next_point_;
};

}  // namespace cuckood::store
