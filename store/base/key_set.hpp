#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuckood::store {

// The keys that start with a prefix, less those that start with one of some longer ones.
struct KeySet {
  std::string prefix;
  std::vector<std::string> exceptions;  // In order, and none starts with another.

  [[nodiscard]] bool contains(std::string_view key) const;
  auto operator<=>(const KeySet&) const = default;

  // The prefix and then the exceptions, each behind a byte for its size. Snapshots hold these
  // bytes.
  [[nodiscard]] std::string encoded() const;
  [[nodiscard]] static std::optional<KeySet> decode(std::string_view bytes);
};

// Sorts the prefixes, and drops those that start with another.
void keep_shortest(std::vector<std::string>& prefixes);
// The prefixes must be as that leaves them.
[[nodiscard]] bool starts_with_any(std::string_view key, const std::vector<std::string>& prefixes);

}  // namespace cuckood::store
