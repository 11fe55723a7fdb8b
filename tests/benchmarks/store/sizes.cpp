#include "tests/benchmarks/store/benchmarks.hpp"
#include "tests/store/fixture.hpp"

namespace cuckood::bench {
namespace {

// Writes new keys with lifetimes of up to an hour, at a pace that would fill the cache in ten
// minutes. Maintenance runs between the batches, and is timed apart.
class SteadyWrites {
 public:
  SteadyWrites(std::size_t mebibytes, std::size_t shards, std::size_t value_bytes)
      : store_{{.memory_bytes = mebibytes << 20, .shards = shards}, clock_},
        value_(value_bytes, 'v'),
        items_that_fit_{(mebibytes << 20) / (value_bytes + 50)} {}

  void report() {
    write(items_that_fit_ * 5 / 4);
    writing_seconds_ = maintaining_seconds_ = 0;
    const store::Stamp pages_before = store::Internals::pool(store_).stamp();
    const std::size_t writes = items_that_fit_ / 4;
    write(writes);
    const auto each = [&](double total) { return total / static_cast<double>(writes); };
    const auto pages = static_cast<double>(store::Internals::pool(store_).stamp() - pages_before);
    fmt::print("| {} | {} | {} | {:.0f} | {:.0f} | {:.4f} |\n", store_.limit_bytes() >> 20,
               store_.config().shards, value_.size(), each(writing_seconds_ * 1e9),
               each(maintaining_seconds_ * 1e9), each(pages));
  }

 private:
  void write(std::size_t count) {
    const std::size_t writes_per_tick = items_that_fit_ / (600 * store::kTicksPerSecond);
    for (const std::size_t end = written_ + count; written_ < end;) {
      Batch batch;
      for (KeyText& key : batch) {
        key = KeyText{written_++};
        if (written_ % writes_per_tick == 0) clock_.advance_ticks(1);
      }
      const store::Now now = clock_.read();
      writing_seconds_ += seconds_for([&] {
        run_batch(store_, batch, true, [&](const store::Key& key) {
          const auto expiry =
              store::Expiry::after(static_cast<std::uint32_t>(1 + key.hash % 3600), now);
          store_.write(key, now, [&](store::Entry& entry) {
            if (!entry.store(std::string_view{value_}, 0, expiry)) std::abort();
          });
        });
      });
      // About as often as writers would wake its thread, which is each 64 pages or more.
      if (written_ % (2 * store::kPageBytes / value_.size() * kBatch) >= kBatch) continue;
      maintaining_seconds_ += seconds_for([&] { store::finish_maintenance(store_); });
    }
  }

  store::ManualClock clock_;
  store::Store store_;
  const std::string value_;
  const std::size_t items_that_fit_;
  std::size_t written_ = 0;
  double writing_seconds_ = 0;
  double maintaining_seconds_ = 0;
};

}  // namespace

void measure_sizes() {
  fmt::print("| -m | shards | value bytes | ns a write | ns of maintenance | pages taken |\n");
  fmt::print("|---|---|---|---|---|---|\n");
  for (const std::size_t value_bytes : {1000, 16'000}) {
    for (const std::size_t shards : {64, 1024}) {
      for (const std::size_t mebibytes : {1638, 16'384}) {
        SteadyWrites{mebibytes, shards, value_bytes}.report();
      }
    }
  }
}

}  // namespace cuckood::bench
