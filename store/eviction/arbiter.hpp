#pragma once

#include <cstddef>
#include <span>

namespace cuckood::store {

// Where a tenant stands when memory must be taken from somebody.
struct Standing {
  double held = 0;  // Bytes, as are the next two.
  double reserve = 0;
  double written = 0;  // Lately.
  double regret = 0;

  [[nodiscard]] double borrowed() const { return held - reserve; }
};

// The position of the tenant to evict from. Only one that holds more than its reserve gives way to
// another. `is_overrun` says that writers have outrun the disk, so that the items will be lost.
[[nodiscard]] std::size_t choose_tenant(std::span<const Standing> tenants, bool is_overrun);

}  // namespace cuckood::store
