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
  [[nodiscard]] bool may_read(std::string_view key) const {
    return is_admin || reads[tenants->owner_of(key)];
  }
};

}  // namespace cuckood::server
