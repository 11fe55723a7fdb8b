// What depends on the kernel, or on how long the server has run.

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <semaphore>
#include <thread>

#include "tests/store/fixture.hpp"

namespace cuckood::store {
namespace {

void let_free_memory_go(Cache& cache) {
  cache.finish_maintenance();
  cache.clock.advance_seconds(31);
  cache.finish_maintenance();
}

TEST(Host, WhatWasFaultedInAheadGoesBackWhenTheLimitIsLowered) {
  PagePool pool{64 * kMiB, Config{}.system_page_bytes};
  const auto resident_bytes = [&] {
    std::vector<unsigned char> is_resident(64 * kMiB / Config{}.system_page_bytes);
    EXPECT_EQ(mincore(pool.bytes(0), 64 * kMiB, is_resident.data()), 0);
    return std::ranges::count(is_resident, 1) * Config{}.system_page_bytes;
  };
  std::vector<PageId> pages;
  while (pages.size() < 9 * kMiB / kPageBytes) pages.push_back(pool.take());
  while (pool.fault_in_ahead()) continue;
  ASSERT_GT(resident_bytes(), 0);

  ASSERT_TRUE(pool.set_limit(4 * kMiB));
  for (const PageId page : pages) pool.release(page);
  while (pool.return_free_page_to_system()) continue;

  EXPECT_FALSE(pool.fault_in_ahead());
  EXPECT_EQ(resident_bytes(), 0);
}

class SystemPageTest : public testing::TestWithParam<std::size_t> {};

// A kernel with larger pages than this one's would wipe all of any that is partly given back.
TEST_P(SystemPageTest, OnlyWholeFreeSystemPagesAreGivenBack) {
  const std::size_t real_page_bytes = Config{}.system_page_bytes;
  const std::size_t system_page_bytes = std::max(GetParam(), real_page_bytes);
  Cache cache{{.memory_bytes = 128 * kMiB, .shards = 1, .system_page_bytes = system_page_bytes}};
  cache.set_range(0, 3000, kPageBytes);
  for (std::size_t i = 0; i < 3000; ++i) {
    if (i % 7 != 0) cache.erase(key_for(i));
  }
  let_free_memory_go(cache);

  const PagePool& pool = Internals::pool(cache.store);
  const std::size_t bytes = pool.known_pages() * kPageBytes / system_page_bytes * system_page_bytes;
  std::vector<unsigned char> is_resident(bytes / real_page_bytes);
  ASSERT_EQ(mincore(pool.bytes(0), bytes, is_resident.data()), 0);
  const std::size_t parts = system_page_bytes / real_page_bytes;
  std::size_t bytes_given_back = 0;
  for (auto first = is_resident.begin(); first != is_resident.end(); first += parts) {
    const std::size_t gone = std::count(first, first + parts, 0);
    ASSERT_TRUE(gone == 0 || gone == parts);
    bytes_given_back += gone * real_page_bytes;
  }
  EXPECT_GT(bytes_given_back, 30 * kMiB);

  cache.set_range(10'000, 12'000, kPageBytes);
  for (std::size_t i = 0; i < 3000; i += 7)
    ASSERT_TRUE(cache.get(key_for(i)) == value_for(i, kPageBytes));
}

INSTANTIATE_TEST_SUITE_P(Sizes, SystemPageTest, testing::Values(4096, 16'384, 65'536));

bool asks_for_huge_pages(const void* address) {
  std::ifstream mappings{"/proc/self/smaps"};
  std::ostringstream start;
  start << std::hex << reinterpret_cast<std::uintptr_t>(address) << '-';
  std::string line;
  while (std::getline(mappings, line) && !line.starts_with(start.str())) {
  }
  while (std::getline(mappings, line) && !line.starts_with("VmFlags")) {
  }
  return line.find(" hg") != std::string::npos;
}

TEST(HugePages, AreOffWhileTheKernelWouldUseThemToTakeMemoryBack) {
  if (!std::filesystem::exists("/sys/kernel/mm/transparent_hugepage")) GTEST_SKIP();
  Cache cache;
  const char* start = Internals::pool(cache.store).bytes(0);
  cache.set_range(0, 600, 100'000);
  EXPECT_TRUE(asks_for_huge_pages(start));
  cache.finish_maintenance();
  cache.store.flush();
  let_free_memory_go(cache);
  EXPECT_FALSE(asks_for_huge_pages(start));

  cache.set_range(0, 1000, 100'000);
  cache.finish_maintenance();
  EXPECT_TRUE(asks_for_huge_pages(start));
}

TEST(HugePages, NobodyWaitsForAFaultAheadThatIsHeldUp) {
  if (!std::filesystem::exists("/sys/kernel/mm/transparent_hugepage")) GTEST_SKIP();
  PagePool pool{64 * kMiB, Config{}.system_page_bytes};
  pool.release(pool.take());
  // The fault is held up in a signal handler. The kernel's own lock cannot be held from here.
  static std::binary_semaphore is_held_up{0};
  static std::binary_semaphore may_go_on{0};
  char* const ahead = pool.bytes(2 * kMiB / kPageBytes);
  ASSERT_EQ(mprotect(ahead, 2 * kMiB, PROT_NONE), 0);
  const auto handler_before =
      std::signal(SIGSEGV, [](int) { is_held_up.release(), may_go_on.acquire(); });
  std::jthread faulting{[&] { pool.fault_in_ahead(); }};
  is_held_up.acquire();

  EXPECT_TRUE(pool.return_free_page_to_system());
  pool.give_overdue_advice();
  EXPECT_TRUE(asks_for_huge_pages(pool.bytes(0)));

  EXPECT_EQ(mprotect(ahead, 2 * kMiB, PROT_READ | PROT_WRITE), 0);
  may_go_on.release();
  faulting.join();
  EXPECT_NE(std::signal(SIGSEGV, handler_before), SIG_ERR);
  pool.give_overdue_advice();
  EXPECT_FALSE(asks_for_huge_pages(pool.bytes(0)));
}

TEST(Stamps, TheOldestItemsGoFirstAfterFourBillionPages) {
  Cache cache{{.memory_bytes = 16 * kMiB, .shards = 4, .eviction = Eviction::kLru}};
  // Read items go to the main queue, where only their age can get them evicted.
  cache.set_range(0, 2000, 1000);
  for (std::size_t i = 0; i < 2000; ++i) cache.get(key_for(i));
  cache.set_range(100'000, 118'000, 1000);
  ASSERT_EQ(cache.count_range(0, 2000), 2000);

  // With 32 bits, what was written last would now look as if it came from the future.
  Internals::pool(cache.store).skip_stamps((Stamp{1} << 32) - 1000);
  cache.set_range(200'000, 215'000, 1000);
  EXPECT_LT(cache.count_range(0, 2000), 200);
  EXPECT_GT(cache.count_range(200'000, 215'000), 14'000);
}

}  // namespace
}  // namespace cuckood::store
