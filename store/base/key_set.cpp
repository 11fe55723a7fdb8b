#include "store/base/key_set.hpp"

#include <algorithm>

#include "store/base/key.hpp"

namespace cuckood::store {

void keep_shortest(std::vector<std::string>& prefixes) {
  std::ranges::sort(prefixes);
  const auto covers = [](const auto& kept, const auto& next) { return next.starts_with(kept); };
  prefixes.erase(std::unique(prefixes.begin(), prefixes.end(), covers), prefixes.end());
}

bool starts_with_any(std::string_view key, const std::vector<std::string>& prefixes) {
  const auto after = std::ranges::upper_bound(prefixes, key, std::less<std::string_view>{});
  return after != prefixes.begin() && key.starts_with(after[-1]);
}

bool KeySet::contains(std::string_view key) const {
  return key.starts_with(prefix) && !starts_with_any(key, exceptions);
}

std::string KeySet::encoded() const {
  std::string bytes = static_cast<char>(prefix.size()) + prefix;
  for (const std::string& each : exceptions) bytes += static_cast<char>(each.size()) + each;
  return bytes;
}

std::optional<KeySet> KeySet::decode(std::string_view bytes) {
  std::vector<std::string> texts;
  while (!bytes.empty()) {
    const auto size = static_cast<std::uint8_t>(bytes.front());
    if (size > kMaxKeyBytes || size >= bytes.size()) return std::nullopt;
    texts.emplace_back(bytes.substr(1, size));
    bytes.remove_prefix(1 + size);
  }
  if (texts.empty()) return std::nullopt;
  KeySet keys{texts.front(), {texts.begin() + 1, texts.end()}};
  keep_shortest(keys.exceptions);
  return keys;
}

}  // namespace cuckood::store
