#pragma once

#include <algorithm>

#include "store/base/random.hpp"
#include "store/memory/page_pool.hpp"

namespace cuckood::store {

// Calls visit(PageId) with up to `size` pages of any use. They are evenly spaced from a random
// start, since neighbouring pages are often alike.
template <class Visit>
void sample_pages(const PagePool& pool, std::size_t size, Now now, Visit visit) {
  const std::uint64_t pages = pool.known_pages();
  Random random{pool.stamp() + (std::uint64_t{now.tick} << 32)};
  const std::uint64_t start = random.next() % std::max<std::uint64_t>(pages, 1);
  const std::uint64_t count = std::min<std::uint64_t>(size, pages);
  for (std::uint64_t i = 0, at = start; i < count; ++i, at += pages / count)
    visit(static_cast<PageId>(at < pages ? at : at - pages));
}

}  // namespace cuckood::store
