#pragma once

#include <array>
#include <map>

#include "store/store.hpp"

namespace cuckood::server {

// The counts of `stats detail`: exact ones, by the part of each key before its first delimiter.
// Thread-safe.
class Detail {
 public:
  static constexpr std::size_t kMostPrefixes = 65'536;

  struct Counts {
    std::uint64_t gets = 0;
    std::uint64_t hits = 0;
    std::uint64_t sets = 0;
    std::uint64_t deletes = 0;
  };
  // Where a dump has got to.
  struct Place {
    std::size_t stripe = 0;
    std::optional<std::string> prefix;
  };

  Detail(store::Store& store, std::string delimiters, bool starts_on)
      : is_on{starts_on}, store_{store}, delimiters_{std::move(delimiters)} {}

  store::Relaxed<bool> is_on;

  // A key with no delimiter is left out, and so is a new prefix when there is no room for it.
  void add(std::string_view key, const Counts& more);
  // Moves on to the next prefix and returns its counts, or nothing at the end.
  [[nodiscard]] std::optional<Counts> next(Place& place) const;
  void clear();

 private:
  struct alignas(store::kCacheLineBytes) Stripe {
    mutable store::SpinMutex mutex;
    std::map<std::string, Counts, std::less<>> counts;
  };

  store::Store& store_;
  const std::string delimiters_;
  std::atomic<std::size_t> prefixes_{0};
  std::atomic<std::size_t> bytes_{0};
  std::array<Stripe, 64> stripes_;
};

}  // namespace cuckood::server
