#include "store/scan/item_sample.hpp"

#include <cmath>

namespace cuckood::store {
namespace {

constexpr std::size_t kLeastPagesSampled = 4096;
constexpr std::size_t kPagesSteppedOver = 1024;

}  // namespace

ItemSample::ItemSample(Engine& engine)
    : engine_{engine},
      end_{engine.shared().pool.known_pages()},
      stride_{std::max<std::size_t>(engine.shared().pool.used_pages() / kLeastPagesSampled, 1)},
      random_{engine.shared().pool.stamp()},
      next_point_{random_.next() % stride_} {}

std::size_t ItemSample::points_in_next(std::size_t pages) {
  std::size_t points = 0;
  for (position_ += pages; next_point_ < position_; ++points)
    next_point_ = (next_point_ / stride_ + 1) * stride_ + random_.next() % stride_;
  return points;
}

void ItemSample::step(Now now, const Visit& visit) {
  const PagePool& pool = engine_.shared().pool;
  for (std::size_t passed = 0; passed < kPagesSteppedOver && !done(); ++passed) {
    const PageId id = next_page_++;
    const std::uint16_t number = pool[id].shard;
    if (number == Page::kNoShard) continue;
    const std::size_t pages = 1 + pool[id].chain_pages;
    const std::size_t points = points_in_next(pages);
    if (points == 0) continue;

    const double weight = static_cast<double>(points * stride_) / static_cast<double>(pages);
    Shard& shard = *engine_.shards()[number];
    const std::scoped_lock lock{shard.mutex};
    if (!shard.log.holds(id)) return;
    shard.log.for_each_item(id, pool[id].begin, [&](ItemRef ref) {
      if (const ItemView item{shard.log, ref}; !item.expiry().has_passed(now)) visit(item, weight);
      return true;
    });
    return;
  }
}

double ItemSample::error_share() const {
  if (stride_ == 1) return 0;
  return std::sqrt(static_cast<double>(stride_) / static_cast<double>(position_ + stride_));
}

}  // namespace cuckood::store
