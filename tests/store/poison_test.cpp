#include <gtest/gtest.h>

#include "tests/store/fixture.hpp"

namespace cuckood::store {
namespace {

#if defined(__SANITIZE_ADDRESS__)
TEST(PoisonDeathTest, AddressSanitizerSeesAReadOfAFreedPage) {
  Cache cache;
  cache.set("pear", "green");
  const volatile char* key = nullptr;
  cache.with_item("pear", [&](Entry& entry) { key = entry.item().key().data(); });
  ASSERT_EQ(*key, 'p');
  cache.erase("pear");
  EXPECT_DEATH(static_cast<void>(*key), "use-after-poison");
}
#endif

}  // namespace
}  // namespace cuckood::store
