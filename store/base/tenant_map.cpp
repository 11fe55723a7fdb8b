#include "store/base/tenant_map.hpp"

#include <algorithm>

namespace cuckood::store {

TenantMap::TenantMap(const std::vector<TenantSpec>& tenants, const TenantMap& before)
    : by_id_(kMaxTenants) {
  std::vector<const TenantSpec*> newcomers;
  for (const TenantSpec& tenant : tenants) {
    const auto old = std::ranges::find(before.by_id_.begin() + 1, before.by_id_.end(), tenant.name,
                                       &TenantSpec::name);
    if (tenant.prefixes.empty()) {
      by_id_[kOtherKeys] = tenant;
    } else if (old != before.by_id_.end()) {
      by_id_[old - before.by_id_.begin()] = tenant;
    } else {
      newcomers.push_back(&tenant);
    }
  }
  for (const TenantSpec* tenant : newcomers)
    *std::ranges::find(by_id_.begin() + 1, by_id_.end(), "", &TenantSpec::name) = *tenant;
  while (by_id_.size() > 1 && by_id_.back().name.empty()) by_id_.pop_back();
  by_id_.shrink_to_fit();

  for (std::size_t id = 1; id < by_id_.size(); ++id) {
    size_ += by_id_[id].name.empty() ? 0 : 1;
    for (const std::string& prefix : by_id_[id].prefixes) claims_.emplace_back(prefix, id);
  }
  std::ranges::sort(claims_);
  add_children(0, 0, claims_.begin(), claims_.end());
}

void TenantMap::add_children(std::size_t node, std::size_t depth, Claims first, Claims end) {
  if (first != end && first->first.size() == depth) nodes_[node].owner = first++->second;
  if (first == end) return;
  // They are in order, so what the first and the last share, all do.
  const std::string& lowest = first->first;
  const std::size_t run = runs_.size();
  for (; depth + 1 < lowest.size() && lowest[depth] == end[-1].first[depth]; ++depth)
    runs_ += lowest[depth];
  const char first_byte = lowest[depth];
  const auto child_for = [&](const Claim& claim) {
    return static_cast<std::uint8_t>(claim.first[depth] - first_byte);
  };
  const Node parent{static_cast<std::uint32_t>(nodes_.size()),
                    static_cast<std::uint32_t>(run),
                    static_cast<std::uint16_t>(runs_.size() - run),
                    static_cast<std::uint16_t>(child_for(end[-1]) + 1),
                    first_byte,
                    nodes_[node].owner};
  nodes_[node] = parent;
  nodes_.resize(nodes_.size() + parent.children, {.owner = parent.owner});
  while (first != end) {
    const auto next = std::ranges::upper_bound(first, end, child_for(*first), {}, child_for);
    add_children(parent.first_child + child_for(*first), depth + 1, first, next);
    first = next;
  }
}

std::vector<KeySet> TenantMap::keys_of(const TenantSet& owners, std::string_view under) const {
  std::vector<KeySet> sets;
  if (owners[owner_of(under)]) sets.push_back({std::string{under}});
  for (const auto& [prefix, owner] : claims_) {
    if (prefix.size() <= under.size() || !prefix.starts_with(under)) continue;
    // Claims come before those that start with them, so at most one set has it so far.
    const auto around =
        std::ranges::find_if(sets, [&prefix = prefix](auto& set) { return set.contains(prefix); });
    if (around == sets.end() && owners[owner]) {
      sets.push_back({prefix});
    } else if (around != sets.end() && !owners[owner]) {
      around->exceptions.push_back(prefix);
    }
  }
  return sets;
}

TenantSet TenantMap::owners_of(const KeySet& keys) const {
  TenantSet owners;
  owners.set(owner_of(keys.prefix));
  for (const auto& [prefix, owner] : claims_) {
    if (keys.contains(prefix)) owners.set(owner);
  }
  return owners;
}

std::size_t TenantMap::memory_bytes() const {
  std::size_t bytes = by_id_.capacity() * sizeof(TenantSpec) + nodes_.capacity() * sizeof(Node);
  for (const Claim& claim : claims_) bytes += 2 * sizeof claim + 3 * claim.first.size();
  return bytes;
}

}  // namespace cuckood::store
