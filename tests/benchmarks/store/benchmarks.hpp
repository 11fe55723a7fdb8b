#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <span>
#include <string>
#include <vector>

#include "store/store.hpp"

// Measurements of the store in process. Each prints a Markdown table.

namespace cuckood::bench {

void measure_geometries();
void measure_lookups();
void measure_scaling();
void measure_lock_holds();
void measure_sizes();

inline constexpr std::size_t kBatch = 32;
inline constexpr int kRounds = 5;

// Twenty bytes that follow from a number, made without touching memory.
class KeyText {
 public:
  explicit KeyText(std::uint64_t number = 0) {
    std::memcpy(text_.data(), "key:", 4);
    for (std::size_t word = 0; word < 2; ++word) {
      const std::uint64_t letters =
          (number >> (4 * word) & 0x0f0f0f0f0f0f0f0f) + 0x6161616161616161;
      std::memcpy(&text_[4 + 8 * word], &letters, sizeof letters);
    }
  }
  [[nodiscard]] std::string_view view() const { return {text_.data(), text_.size()}; }

 private:
  std::array<char, 20> text_;
};
using Batch = std::array<KeyText, kBatch>;

inline Batch random_batch(store::Random& random, std::size_t keys) {
  Batch batch;
  for (KeyText& key : batch) key = KeyText{(random.next() >> 32) * keys >> 32};
  return batch;
}

// The server's batched path: calls use(const Key&) for each key once all have been prefetched.
template <class Use>
void run_batch(store::Store& store, const Batch& batch, bool writes, Use use) {
  std::array<store::Key, kBatch> keys;
  store::Prefetcher prefetcher{store};
  for (std::size_t i = 0; i < kBatch; ++i)
    prefetcher.add(keys[i] = store.key(batch[i].view()), writes);
  prefetcher.start();
  for (const store::Key& key : keys) {
    prefetcher.advance();
    use(key);
  }
}

inline void put(store::Store& store, const store::Key& key, std::string_view value) {
  store.write(key, {}, [&](store::Entry& entry) {
    if (!entry.store(value, 0, store::Expiry::never())) std::abort();
  });
}

inline void fill(store::Store& store, std::size_t keys, std::string_view value) {
  for (std::size_t first = 0; first < keys; first += kBatch) {
    Batch batch;
    for (std::size_t i = 0; i < kBatch; ++i) batch[i] = KeyText{first + i};
    run_batch(store, batch, true, [&](const store::Key& key) { put(store, key, value); });
  }
  while (store.maintenance_step()) {
  }
}

template <class Work>
double seconds_for(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();
}

// As "median (least to most)".
inline std::string summary_of(std::vector<double> samples, int decimals) {
  std::ranges::sort(samples);
  return fmt::format("{:.{}f} ({:.{}f} to {:.{}f})", samples[samples.size() / 2], decimals,
                     samples.front(), decimals, samples.back(), decimals);
}

}  // namespace cuckood::bench
