#pragma once

#include <bitset>
#include <cstdint>
#include <ranges>

namespace cuckood::store {

// A tenant keeps its id for as long as it is defined.
using TenantId = std::uint8_t;
inline constexpr std::size_t kMaxTenants = 128;
// Has the keys that no prefix claims. A store without tenants has only this one.
inline constexpr TenantId kOtherKeys = 0;

[[nodiscard]] constexpr auto tenant_ids(std::size_t count) {
  return std::views::iota(TenantId{0}, static_cast<TenantId>(count));
}

using TenantSet = std::bitset<kMaxTenants>;
inline const TenantSet kAllTenants = TenantSet{}.set();

}  // namespace cuckood::store
