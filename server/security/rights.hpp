#pragma once

#include <memory>

#include "store/base/tenant_map.hpp"

namespace cuckood::server {

// What a connection may do. Without tenants or without logins, each is an admin's.
struct Rights {
  std::shared_ptr<const store::TenantMap> tenants;  // The sets are of its ids.
  bool is_admin = false;
  store::TenantSet reads;
  store::TenantSet writes;  // Some of those.

  [[nodiscard]] static Rights of_admin(std::shared_ptr<const store::TenantMap> map) {
    return {std::move(map), true, store::kAllTenants, store::kAllTenants};
  }
  // The tenant under which a user of several is counted.
  [[nodiscard]] store::TenantId first_tenant() const {
    const store::TenantSet& own = writes.any() ? writes : reads;
    for (const store::TenantId id : store::tenant_ids(own.size())) {
      if (own[id]) return id;
    }
    return store::kOtherKeys;
  }
  // Whose share of connections and watchers it uses: a tenant's, or one of two after those, for the
  // admins and for the users of none.
  [[nodiscard]] std::size_t party() const {
    if (is_admin) return store::kMaxTenants;
    return reads.any() ? first_tenant() : store::kMaxTenants + 1;
  }
  [[nodiscard]] bool may_read(std::string_view key) const {
    return is_admin || reads[tenants->owner_of(key)];
  }
};

}  // namespace cuckood::server
