#pragma once

#include <gtest/gtest.h>

#include "store/flash/tier.hpp"
#include "tests/store/fixture.hpp"
#include "tests/store/memory_disk.hpp"

namespace cuckood::store {

struct CacheOnDisk : Cache {
  explicit CacheOnDisk(MemoryDisk& disk, std::size_t mib = 2, std::size_t shards = 2,
                       Eviction eviction = Eviction::kAdaptive)
      : Cache{
            {.memory_bytes = mib * kMiB, .shards = shards, .eviction = eviction, .seed = shards}} {
    disk.open();
    store.use_disk(disk, {.largest_item_bytes = 256 * 1024, .reader_threads = 1});
  }

  std::uint64_t count(FlashCounts::Name name) {
    return stats().optional_count(kFlashStats[name.row].name);
  }
  std::unique_ptr<Fetch> fetch(Wanted wanted) {
    return store.fetch({&wanted, 1}, [] {}, store.now());
  }

  // Afterwards the items that were there are on the disk itself, and not in its buffer.
  void push_out_of_ram() {
    for (std::size_t number = 0; number < 200; ++number)
      set("filler" + std::to_string(++fillers), value_for(number, 20'000));
  }

  // Fails the test if one is wrong.
  std::size_t count_right(std::size_t first, std::size_t end, std::size_t size) {
    std::size_t found = 0;
    for (std::size_t number = first; number < end; ++number) {
      const auto value = get(key_for(number));
      EXPECT_TRUE(!value || value == value_for(number, size)) << number;
      found += value ? 1 : 0;
    }
    return found;
  }

  std::size_t fillers = 0;
};

}  // namespace cuckood::store
