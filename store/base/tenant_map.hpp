#pragma once

#include <cstring>

#include "store/base/key_set.hpp"
#include "store/base/tenant_id.hpp"

namespace cuckood::store {

struct TenantSpec {
  std::string name;
  std::vector<std::string> prefixes;  // With none, it has every other key.
  // Its reserve is one of these two.
  double reserve_share = 0;
  std::size_t reserve_bytes = 0;
};

// Whose each key is: the longest prefix decides.
class TenantMap {
 public:
  TenantMap() = default;
  // There are fewer than kMaxTenants. Their names differ, and so do their prefixes, and at most one
  // has none. Those that `before` has too keep their ids.
  TenantMap(const std::vector<TenantSpec>& tenants, const TenantMap& before);

  [[nodiscard]] TenantId owner_of(std::string_view key) const {
    const Node* node = nodes_.data();
    for (std::size_t at = 0; node->children != 0;) {
      const std::size_t fork = at + node->run_size;
      if (fork >= key.size()) break;
      if (fork != at && std::memcmp(&key[at], &runs_[node->run], node->run_size) != 0) break;
      const auto child = static_cast<std::uint8_t>(key[fork] - node->first_byte);
      if (child >= node->children) break;
      node = &nodes_[node->first_child + child];
      at = fork + 1;
    }
    return node->owner;
  }

  // By id. One that is not in use has no name.
  [[nodiscard]] const std::vector<TenantSpec>& tenants() const { return by_id_; }
  [[nodiscard]] std::string_view name_of(TenantId id) const {
    return id < by_id_.size() ? std::string_view{by_id_[id].name} : "";
  }
  // How many can have keys.
  [[nodiscard]] std::size_t size() const { return size_; }
  // The keys of those tenants that start with `under`.
  [[nodiscard]] std::vector<KeySet> keys_of(const TenantSet& owners,
                                            std::string_view under = {}) const;
  [[nodiscard]] TenantSet owners_of(const KeySet& keys) const;
  [[nodiscard]] std::size_t memory_bytes() const;

 private:
  // Of a trie. The prefixes below it all go on with one run of bytes, and then it has a child for
  // each byte in a range.
  struct Node {
    std::uint32_t first_child = 0;
    std::uint32_t run = 0;
    std::uint16_t run_size = 0;
    std::uint16_t children = 0;
    char first_byte = 0;
    TenantId owner = kOtherKeys;
  };
  using Claim = std::pair<std::string, TenantId>;
  using Claims = std::vector<Claim>::const_iterator;

  // For the claims that start with the node's bytes, of which there are `depth`.
  void add_children(std::size_t node, std::size_t depth, Claims first, Claims end);

  std::vector<TenantSpec> by_id_{1};
  std::size_t size_ = 1;
  std::vector<Claim> claims_;  // In order.
  std::vector<Node> nodes_{1};
  std::string runs_;
};

}  // namespace cuckood::store
