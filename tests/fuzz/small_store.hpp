#pragma once

#include <sys/prctl.h>

#include "tests/fuzz/fuzzer.hpp"
#include "tests/store/fixture.hpp"
#include "tests/store/internals.hpp"

namespace cuckood::fuzz {

// Quick to make for each input, and quick to fill.
inline store::Config small_store(bool evicts) {
  // Zeroing a huge page would take longer than most inputs do.
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  return {.memory_bytes = store::kMiB, .shards = 2, .evicts = evicts};
}

// LeakSanitizer cannot see inside the store's pool, so its books are checked instead.
inline void require_no_lost_pages(store::Store& store) {
  finish_maintenance(store);
  require(store.transfer_pages() == 0, "no page is left in transfer");
  store.flush();
  finish_maintenance(store);
  require(store::Internals::pool(store).used_pages() == 0, "a flushed store holds no pages");
}

}  // namespace cuckood::fuzz
