#include "store/eviction/ghosts.hpp"

#include <bit>

namespace cuckood::store {

void Ghosts::fit(std::size_t items) {
  window_ = items;
  if (other().planned_pages() != 0) return;
  const std::size_t wanted = window_ * 2 / 3;
  const std::size_t slots = current().pages() * GhostFilter::kSlotsPerPage;
  if (wanted <= slots && wanted * 3 > slots) return;
  const std::size_t pages = std::bit_ceil(wanted / GhostFilter::kSlotsPerPage + 1);
  if (pages != current().pages()) other().reset(pages);
}

void Ghosts::clear() {
  for (GhostFilter& filter : filters_) filter.reset(0);
}

void Ghosts::add_page(PageId zeroed) {
  other().add_page(zeroed);
  if (other().wants_page()) return;
  current_ = 1 - current_;
  remembered_in_current_ = 0;
}

void Ghosts::remember(Hash hash) {
  current().remember(hash, window_);
  const bool has_other_lapsed = ++remembered_in_current_ >= window_ && !other().wants_page();
  if (has_other_lapsed && other().pages() != 0) other().reset(0);
}

}  // namespace cuckood::store
