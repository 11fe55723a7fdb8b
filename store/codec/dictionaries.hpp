#pragma once

#include <array>
#include <atomic>
#include <chrono>

#include "store/codec/codec.hpp"

namespace cuckood::store {

// Time that several threads add to.
class TimeSpent {
 public:
  // Calls work(), and counts its time `weight` times.
  template <class Work>
  void on(Work work, unsigned weight = 1) {
    const auto start = std::chrono::steady_clock::now();
    work();
    add((std::chrono::steady_clock::now() - start) * weight);
  }
  void add(std::chrono::nanoseconds more) { nanoseconds_ += more.count(); }
  void reset() { nanoseconds_ = 0; }
  [[nodiscard]] double seconds() const { return static_cast<double>(nanoseconds_) / 1e9; }

 private:
  alignas(kCacheLineBytes) std::atomic<std::int64_t> nanoseconds_{0};
};

// The dictionaries that stored items name. One thread changes them: it adds a dictionary before any
// item names it, and removes it after the last. So whoever has an item's lock may expand it.
class Dictionaries {
 public:
  // Null for kNoDictionary, and for an id that is not in use.
  [[nodiscard]] const Dictionary* operator[](DictionaryId id) const { return by_id_[id].get(); }
  // kNoDictionary if there is none.
  [[nodiscard]] DictionaryId unused_id() const;
  // Null removes it.
  void set(DictionaryId id, std::unique_ptr<Dictionary> dictionary);

  // These are thread-safe.
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t memory_bytes() const { return memory_bytes_; }
  void expand(SplitBytes compressed, DictionaryId id, std::span<char> plain) const;

  mutable TimeSpent expanding;

 private:
  std::array<std::unique_ptr<const Dictionary>, kDictionaryIds> by_id_;
  std::atomic<std::size_t> size_{0};
  std::atomic<std::size_t> memory_bytes_{0};
};

}  // namespace cuckood::store
