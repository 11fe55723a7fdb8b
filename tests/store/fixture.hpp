#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <thread>

#include "store/base/random.hpp"
#include "tests/store/internals.hpp"

namespace cuckood::store {

inline constexpr std::size_t kMiB = 1 << 20;
inline constexpr std::size_t kOverdraftBytes = (PagePool::kOverdraftPages + 8) * kPageBytes;

class ManualClock final : public Clock {
 public:
  [[nodiscard]] Now read() const override {
    const Tick tick = tick_;
    return {tick, date_at_start_ + tick / kTicksPerSecond};
  }

  void advance_ticks(Tick ticks) { tick_ += ticks; }
  void advance_seconds(Tick seconds) { tick_ += seconds * kTicksPerSecond; }
  void step_wall_clock(std::int64_t seconds) { date_at_start_ += seconds; }

 private:
  std::atomic<Tick> tick_{1};
  std::atomic<std::int64_t> date_at_start_{1'800'000'000};
};

inline std::string key_for(std::size_t number) { return "key:" + std::to_string(number); }

// Bytes in which a torn, shifted or foreign piece would show.
inline std::string value_for(std::uint64_t version, std::size_t size) {
  std::string value(size + sizeof version, '\0');
  std::uint64_t word = version * 0x9e3779b97f4a7c15;
  for (std::size_t at = 0; at < size; at += sizeof word, word += 0x0101010101010103) {
    std::memcpy(&value[at], &word, sizeof word);
  }
  value.resize(size);
  return value;
}

// Like value_for(), but it shrinks: a little alone, and much with a dictionary of its shape.
inline std::string record_for(std::uint64_t version, std::size_t size, std::uint64_t shape = 0) {
  constexpr std::size_t kFieldsOfAShape = 40;
  std::string record;
  for (Random values{version}; record.size() < size;) {
    const std::uint64_t draw = values.next();
    Random name{shape * kFieldsOfAShape + draw % kFieldsOfAShape};
    record += "{field " + std::to_string(name.next()) + '=' + std::to_string(draw >> 54) + "}, ";
  }
  record.resize(size);
  return record;
}

inline std::uint64_t grows_in(const Stats& stats) {
  return stats["cuckoo_resizes"] - stats["cuckoo_shrinks"];
}

// A store with a clock that tests move, and plain calls for what they do most.
struct Cache {
  explicit Cache(const Config& config = {}) : store{config, clock} {}

  bool set(std::string_view key, std::string_view value, Expiry expiry = Expiry::never(),
           std::uint32_t flags = 0) {
    PageBuffer buffer{store};
    const bool is_large = value.size() >= kPageBytes;
    if (is_large && !buffer.try_append(value)) return false;
    bool stored = false;
    store.write(store.key(key), store.now(), [&](Entry& entry) {
      stored = entry.store(is_large ? buffer.take_value() : Value{value}, flags, expiry);
    });
    serve_disk();
    return stored;
  }

  std::optional<std::string> get(std::string_view key) {
    std::optional<std::string> value;
    read(key, [&](const Entry& entry) { value = entry.item().value(); });
    return value;
  }

  // Returns whether it hit.
  bool read(std::string_view key, const std::function<void(const Entry&)>& use = {}) {
    bool found = false;
    access(
        key,
        [&](Entry& entry) {
          found = entry.found();
          found ? entry.count_read() : entry.count_miss();
          if (found && use) use(entry);
        },
        true);
    return found;
  }

  bool erase(std::string_view key) {
    return with_item(key, [](Entry& entry) { entry.erase(); });
  }

  // Does not count as a read.
  bool contains(std::string_view key) {
    return with_item(key, [](Entry&) {});
  }

  template <class Use>
  bool with_item(std::string_view key, Use use) {
    bool found = false;
    access(key, [&](Entry& entry) {
      found = entry.found();
      if (found) use(entry);
    });
    return found;
  }

  // Like Store::access(), but it brings the item from disk first.
  template <class Use>
  void access(std::string_view text, Use use, bool counts_as_read = false) {
    const Key key = store.key(text);
    for (bool is_on_disk = false;;) {
      const Now now = store.now();
      store.access(key, now, [&](Entry& entry) {
        is_on_disk = entry.may_be_elsewhere();
        if (!is_on_disk) use(entry);
      });
      if (!is_on_disk) return;
      const Wanted wanted{.key = key, .counts_as_read = counts_as_read};
      for (const auto fetch = store.fetch({&wanted, 1}, [] {}, now); fetch->wait(now);)
        serve_disk();
    }
  }

  void serve_disk() {
    if (has_disk_threads) return std::this_thread::yield();
    while (disk_step(store)) {
    }
  }

  void set_range(std::size_t first, std::size_t end, std::size_t size,
                 Expiry expiry = Expiry::never()) {
    for (std::size_t i = first; i < end; ++i) set(key_for(i), value_for(i, size), expiry);
  }

  std::size_t count_range(std::size_t first, std::size_t end) {
    std::size_t found = 0;
    for (std::size_t i = first; i < end; ++i) found += contains(key_for(i)) ? 1 : 0;
    return found;
  }

  void begin_rebuild(std::size_t shard, Rebuild kind) {
    store::begin_rebuild(Internals::shard(store, shard), kind);
  }
  void finish_maintenance() { store::finish_maintenance(store); }

  // Some of compression's work waits for time to pass.
  void finish_compression() {
    for (int tick = 0; tick < 6; ++tick) {
      finish_maintenance();
      clock.advance_ticks(1);
    }
    finish_maintenance();
  }

  Expiry in_seconds(std::uint32_t seconds) const { return Expiry::after(seconds, clock.read()); }
  Stats stats() { return store.stats(store.now()); }

  bool has_disk_threads = false;
  ManualClock clock;
  Store store;
};

}  // namespace cuckood::store
