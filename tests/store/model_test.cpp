#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>

#include "tests/store/memory_disk.hpp"
#include "tests/store/snapshots.hpp"

namespace cuckood::store {
namespace {

// Runs random operations on a store and on a plain map, and compares what they say.
class ModelCheck {
 public:
  struct Shape {
    std::size_t keys;
    std::size_t largest_value;
    bool may_lose_items;
    std::size_t disk_bytes = 0;
    unsigned fingerprint_bits = FlashConfig::kFingerprintBits;
  };

  ModelCheck(const Config& config, Shape shape)
      : disk_{shape.disk_bytes}, cache_{config}, shape_{shape}, random_{config.seed} {
    open_disk();
  }

  void run(std::size_t operations) {
    for (std::size_t step = 1; step <= operations && !testing::Test::HasFailure(); ++step) {
      operate();
      if (step % 10'000 == 0) audit();
      if ((compresses() || has_disk()) && step % 23'000 == 0) restart();
    }
    seen_ = cache_.stats();
    cache_.store.flush();
    cache_.finish_maintenance();
    EXPECT_EQ(cache_.stats()["used_bytes"], 0);
  }

  [[nodiscard]] const Stats& seen() const { return seen_; }
  [[nodiscard]] std::size_t compressed_items_read() const { return compressed_items_read_; }
  [[nodiscard]] const MemoryDisk& disk() const { return disk_; }
  [[nodiscard]] std::size_t most_dictionaries() const { return most_dictionaries_; }
  [[nodiscard]] bool has_sheltered_items() const { return has_sheltered_items_; }

 private:
  struct Modelled {
    std::uint64_t version;
    std::size_t size;
    std::uint32_t flags;
    Expiry expiry;
    std::uint64_t cas;
  };

  std::size_t below(std::size_t limit) { return random_() % limit; }

  [[nodiscard]] bool compresses() const { return cache_.store.config().compresses; }

  [[nodiscard]] bool has_disk() const { return shape_.disk_bytes != 0; }

  void open_disk() {
    if (!has_disk()) return;
    disk_.open();
    cache_.store.use_disk(disk_, {.largest_item_bytes = 256 * 1024,
                                  .reader_threads = 1,
                                  .fingerprint_bits = shape_.fingerprint_bits});
  }

  // The shape changes now and then, and some values never shrink.
  [[nodiscard]] std::string value_of(const Modelled& item) const {
    return compresses() && item.version % 8 != 0
               ? record_for(item.version, item.size, item.version / 5000)
               : value_for(item.version, item.size);
  }

  void restart() {
    const std::string file = saved(cache_);
    Config config = cache_.store.config();
    ++config.seed;
    std::destroy_at(&cache_.store);
    std::construct_at(&cache_.store, config, cache_.clock);
    open_disk();
    ASSERT_EQ(load(cache_, file).fault, std::nullopt);
  }

  std::string some_key() {
    const std::size_t number = below(1 + below(shape_.keys));
    return key_for(number) + std::string(number % 97 == 0 ? 230 : 0, '.');
  }

  std::size_t some_size() {
    if (below(4) == 0) return 40;  // Often the same, so that it is overwritten in place.
    return below(1 + (below(20) == 0 ? shape_.largest_value : 300));
  }

  Expiry some_expiry() {
    return below(4) == 0 ? cache_.in_seconds(static_cast<std::uint32_t>(below(20)))
                         : Expiry::never();
  }

  void operate() {
    const std::string key = some_key();
    if (!doomed_.empty() && key.starts_with(doomed_)) return;
    const std::size_t dice = below(100'000);
    if (dice < 45'000) return set(key);
    if (dice < 75'000) return read(key);
    if (dice < 80'000) {
      return check(key, [&](Entry& entry, Modelled& item) {
        entry.set_expiry(item.expiry = some_expiry());
      });
    }
    if (dice < 90'000) {
      check(key, [](Entry& entry, Modelled&) { entry.erase(); });
      model_.erase(key);
    } else if (dice < 90'010 && doomed_.empty()) {
      delete_prefix(key.substr(0, 5 + below(2)));
    } else if (dice < 90'030 && shape_.may_lose_items) {
      squeeze();
    } else if (dice < 99'700) {
      cache_.store.maintenance_step();
      if (dice % 16 == 0) cache_.store.training_step();
    } else if (dice < 99'900) {
      cache_.clock.advance_ticks(1);
    } else if (dice < 99'999) {
      const std::size_t shard = below(cache_.store.config().shards);
      const bool is_small = Internals::shard(cache_.store, shard).index.pages() < 8;
      cache_.begin_rebuild(shard, below(2) == 0 && is_small ? Rebuild::kGrow : Rebuild::kReseed);
    } else {
      cache_.store.flush();
      model_.clear();
    }
  }

  // As a container does for a moment.
  void squeeze() {
    const std::size_t usual = cache_.store.config().memory_bytes;
    ASSERT_TRUE(cache_.store.set_memory_limit(usual - below(usual / 8)));
    cache_.store.give_memory_back(SIZE_MAX, IfDiskIsBehind::kKeep);
    ASSERT_TRUE(cache_.store.set_memory_limit(usual));
  }

  // Meanwhile other keys are used, so that the doomed items are moved, compressed and evicted.
  void delete_prefix(const std::string& prefix) {
    const auto ticket = cache_.store.prefix_deleter().start(doomed_ = prefix, {});
    while (!ticket->is_done()) operate();
    doomed_.clear();
    std::erase_if(model_, [&](const auto& each) {
      const bool is_doomed = each.first.starts_with(prefix);
      EXPECT_FALSE(is_doomed && below(4) == 0 && cache_.contains(each.first)) << each.first;
      return is_doomed;
    });
  }

  void read(const std::string& key) {
    check(key, [](Entry&, Modelled&) {});
    if (!cache_.read(key) && below(2) == 0) set(key);
  }

  void set(const std::string& key) {
    Modelled item{++versions_, some_size(), static_cast<std::uint32_t>(below(2) * versions_),
                  some_expiry(), 0};
    ASSERT_TRUE(cache_.set(key, value_of(item), item.expiry, item.flags));
    cache_.with_item(key, [&](Entry& entry) { item.cas = entry.item().cas(); });
    if (item.cas != 0) {
      EXPECT_GT(item.cas, std::exchange(last_cas_[key], item.cas));
    }
    model_.insert_or_assign(key, item);
  }

  template <class Then>
  void check(const std::string& key, Then then) {
    auto expected = model_.find(key);
    const bool is_live =
        expected != model_.end() && !expected->second.expiry.has_passed(cache_.clock.read());
    const bool found = cache_.with_item(key, [&](Entry& entry) {
      ASSERT_TRUE(is_live) << key << " came back";
      Modelled& item = expected->second;
      ASSERT_TRUE(entry.item().value() == value_of(item)) << key << " is old or torn";
      ASSERT_EQ(entry.item().flags(), item.flags);
      ASSERT_EQ(entry.item().expiry(), item.expiry);
      ASSERT_EQ(entry.item().cas(), item.cas);
      compressed_items_read_ += entry.item().encoding().is_compressed() ? 1 : 0;
      then(entry, item);
    });
    EXPECT_TRUE(found || !is_live || shape_.may_lose_items) << key << " was lost";
    if (!found) model_.erase(key);
  }

  void audit() {
    if (compresses()) cache_.finish_maintenance();
    std::vector<std::string> keys;
    keys.reserve(model_.size());
    for (const auto& [key, item] : model_) keys.push_back(key);
    std::size_t bytes = 0;
    std::set<std::uint64_t> cas_values;
    for (const std::string& key : keys) {
      check(key, [&](Entry& entry, Modelled& item) {
        bytes += entry.item().total_size();
        cas_values.insert(item.cas);
      });
    }
    if (has_disk()) return;  // The rest is about RAM.
    std::size_t scanned = 0;
    for (Scan scan = cache_.store.scan(); !scan.done();) {
      scan.step(100, cache_.store.now(), [&](ItemView) { ++scanned; });
    }
    EXPECT_EQ(cas_values.size(), model_.size());
    EXPECT_EQ(scanned, model_.size());
    audit_accounts(bytes);
  }

  void audit_accounts(std::size_t item_bytes) {
    while (has_flushed_pages()) cache_.store.maintenance_step();
    const Stats stats = cache_.stats();
    most_dictionaries_ = std::max(most_dictionaries_, stats["compress_dictionaries"]);
    has_sheltered_items_ |= stats["sheltered_bytes"] != 0;
    if (stats["curr_items"] == model_.size()) {
      EXPECT_EQ(stats["bytes"] + stats["compress_saved_bytes"], item_bytes);
    } else {
      EXPECT_TRUE(shape_.may_lose_items && stats["curr_items"] < model_.size());
    }
    EXPECT_EQ(stats["transfer_bytes"], 0);
    EXPECT_EQ(stats["used_bytes"],
              stats.item_pages * kPageBytes + stats["hash_bytes"] + stats["ghost_bytes"]);
    EXPECT_LE(stats["bytes"] + stats["dead_bytes"], stats.item_pages * kPageBytes);
    EXPECT_LE(stats["resident_bytes"] + stats["compress_memory_bytes"],
              stats["limit_maxbytes"] + kOverdraftBytes);
  }

  bool has_flushed_pages() {
    for (std::size_t shard = 0; shard < cache_.store.config().shards; ++shard) {
      if (Internals::shard(cache_.store, shard).log.flushed_pages() != 0) return true;
    }
    return false;
  }

  MemoryDisk disk_;
  Cache cache_;
  const Shape shape_;
  std::mt19937_64 random_;
  std::map<std::string, Modelled> model_;
  std::map<std::string, std::uint64_t> last_cas_;
  std::uint64_t versions_ = 0;
  std::string doomed_;  // The prefix that is being deleted, or empty.
  Stats seen_;
  std::size_t compressed_items_read_ = 0;
  std::size_t most_dictionaries_ = 0;
  bool has_sheltered_items_ = false;
};

class ModelTest : public testing::TestWithParam<std::uint64_t> {};

TEST_P(ModelTest, WithRoomToSpareItIsAMapAcrossResizesAndReseeds) {
  const std::uint64_t seed = GetParam();
  ModelCheck check{{.shards = 1 + seed % 3, .max_kicks = seed % 2 == 0 ? 1U : 64U, .seed = seed},
                   {.keys = 20'000, .largest_value = 2000, .may_lose_items = false}};
  check.run(60'000);
  EXPECT_GT(grows_in(check.seen()), 0);
  EXPECT_GT(check.seen()["cuckoo_reseeds"], 0);
  EXPECT_GT(check.seen()["cuckoo_shrinks"], 0);
}

TEST_P(ModelTest, WhenFullAReadGivesTheLastValueWrittenOrAMiss) {
  const std::uint64_t seed = GetParam();
  const auto eviction = seed <= 2 ? static_cast<Eviction>(seed) : Eviction::kAdaptive;
  ModelCheck check{
      {.memory_bytes = 4 * kMiB, .shards = 1 + seed % 4, .eviction = eviction, .seed = seed},
      {.keys = 6000, .largest_value = 3 * kPageBytes, .may_lose_items = true}};
  check.run(60'000);
  const Stats& seen = check.seen();
  EXPECT_EQ(check.has_sheltered_items(), eviction == Eviction::kAdaptive);
  EXPECT_GT(seen["evictions"], 0);
  EXPECT_GT(seen["promotions"], 0);
  EXPECT_EQ(seen["ghost_hits"] > 0, eviction != Eviction::kLru);
  EXPECT_GT(seen["reclaimed"], 0);
}

TEST_P(ModelTest, CompressionDoesNotShowThroughRetrainingFlushesAndRestarts) {
  const std::uint64_t seed = GetParam();
  const bool is_full = seed % 2 == 0;
  ModelCheck check{{.memory_bytes = (is_full ? 5 : 32) * kMiB,
                    .shards = 1 + seed % 3,
                    .seed = seed,
                    .compresses = true},
                   {.keys = 8000, .largest_value = 3 * kPageBytes, .may_lose_items = is_full}};
  check.run(60'000);
  EXPECT_GT(check.compressed_items_read(), 2000);
  EXPECT_GT(check.most_dictionaries(), 1);
  EXPECT_EQ(check.seen()["evictions"] > 0, is_full);
}

TEST_P(ModelTest, WithALargeDiskItIsAMapThoughMostItemsAreNotInRam) {
  const std::uint64_t seed = GetParam();
  ModelCheck check{{.memory_bytes = 2 * kMiB, .shards = 1 + seed % 3, .seed = seed},
                   {.keys = 8000,
                    .largest_value = 2 * kPageBytes,
                    .may_lose_items = false,
                    .disk_bytes = 128 * kMiB}};
  check.run(50'000);
  EXPECT_GT(check.disk().reads, 5000);
}

TEST_P(ModelTest, WithAHalfEmptyDiskThatWrapsItIsStillAMap) {
  const std::uint64_t seed = GetParam();
  ModelCheck check{{.memory_bytes = 2 * kMiB, .shards = 1 + seed % 3, .seed = seed},
                   {.keys = 4000,
                    .largest_value = 2 * kPageBytes,
                    .may_lose_items = false,
                    .disk_bytes = 12 * kMiB}};
  check.run(65'000);
  EXPECT_GT(check.disk().bytes_written, 2 * check.disk().size());
}

TEST_P(ModelTest, NoOldValueComesBackFromADiskThatWrapsOrWhoseFingerprintsCollide) {
  const std::uint64_t seed = GetParam();
  const bool compresses = seed > 4;
  ModelCheck check{{.memory_bytes = (compresses ? 4 : 2) * kMiB,
                    .shards = 1 + seed % 3,
                    .seed = seed,
                    .compresses = compresses},
                   {.keys = 8000,
                    .largest_value = 3 * kPageBytes,
                    .may_lose_items = true,
                    .disk_bytes = 3 * kMiB,
                    .fingerprint_bits = seed % 2 == 0 ? 9 : FlashConfig::kFingerprintBits}};
  check.run(60'000);
  EXPECT_GT(check.disk().reads, 500);
  EXPECT_GT(check.disk().bytes_written, 5 * check.disk().size());
}

INSTANTIATE_TEST_SUITE_P(Seeds, ModelTest, testing::Range<std::uint64_t>(1, 7));

}  // namespace
}  // namespace cuckood::store
