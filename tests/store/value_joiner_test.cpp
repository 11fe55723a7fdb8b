#include "store/values/value_joiner.hpp"

#include <gtest/gtest.h>

#include "tests/store/fixture.hpp"

namespace cuckood::store {
namespace {

TEST(ValueJoiner, AnItemThatChangedWhileItWasCopiedIsCopiedAgain) {
  constexpr std::size_t kSize = 100'000;
  Cache cache;
  cache.set("pear", value_for(1, kSize));
  const Value added{"<"};
  ValueJoiner joiner{cache.store, ValueJoiner::End::kFront, added};
  cache.with_item("pear", [&](Entry& entry) { EXPECT_FALSE(joiner.join(entry.item())); });
  ASSERT_TRUE(joiner.prepare());

  cache.set("pear", value_for(2, kSize));
  cache.store.write(cache.store.key("pear"), cache.store.now(), [&](Entry& entry) {
    EXPECT_TRUE(entry.store(joiner.join(entry.item()).value(), 0, Expiry::never()));
  });
  EXPECT_TRUE(cache.get("pear") == "<" + value_for(2, kSize));
}

}  // namespace
}  // namespace cuckood::store
