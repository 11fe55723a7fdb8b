#pragma once

#include <functional>

#include "store/base/tenant_map.hpp"

namespace cuckood::server {

// The file of --tenants, which docs/tenants.md describes.
struct TenantFile {
  static constexpr std::size_t kMaxFileBytes = 1 << 20;
  static constexpr std::size_t kMaxPrefixes = 1024;
  static constexpr std::size_t kMaxBytesOfPrefixes = 64 * 1024;
  static constexpr std::size_t kMaxNameBytes = 64;

  struct Grant {
    std::string user;
    std::string tenant;
    bool may_write;
  };
  using IsUser = std::function<bool(std::string_view)>;

  // Throws StartError, which names the line.
  [[nodiscard]] static TenantFile parse(std::string_view text, std::size_t memory_bytes,
                                        const IsUser& is_user);

  std::vector<store::TenantSpec> tenants;  // In the order of the file.
  std::vector<std::string> admins;
  std::vector<Grant> grants;
};

}  // namespace cuckood::server
