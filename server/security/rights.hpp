#pragma once

#include "store/base/tenant_map.hpp"

namespace cuckood::server {

// What a connection may do. Without tenants or without logins, each is an admin's.
struct Rights {
  const store::TenantMap* tenants = nullptr;  // The sets are of its ids.
  bool is_admin = false;
  store::TenantSet reads;
  store::TenantSet writes;  // Some of those.

  [[nodiscard]] static Rights of_admin(const store::TenantMap& map) {
    return {&map, true, store::kAllTenants, store::kAllTenants};
  }
  [[nodiscard]] bool may_read(std::string_view key) const {
    return is_admin || reads[tenants->owner_of(key)];
  }
};

}  // namespace cuckood::server
