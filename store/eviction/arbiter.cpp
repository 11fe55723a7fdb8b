#include "store/eviction/arbiter.hpp"

#include <algorithm>

namespace cuckood::store {
namespace {

// Each tenant is granted this part of the greatest regret, since one that is left with nothing
// could not show that it has a use for memory.
constexpr double kPresumedRegret = 0.25;
// Reserves may add up to more than tables and transfers leave for items. Then a tenant pays for its
// own writes, down to this part of the share that another holds of its reserve.
constexpr double kLeastFullness = 0.5;

template <class Measure>
std::size_t greatest(std::span<const Standing> tenants, Measure measure) {
  return std::ranges::max_element(tenants, {}, measure) - tenants.begin();
}

double fullness(const Standing& tenant) { return tenant.held / (tenant.reserve + 1); }

}  // namespace

std::size_t choose_tenant(std::span<const Standing> tenants, bool is_overrun) {
  const double most_fullness = fullness(tenants[greatest(tenants, fullness)]);
  const bool has_borrower = tenants[greatest(tenants, &Standing::borrowed)].borrowed() > 0;
  if (!has_borrower || is_overrun) {
    return greatest(tenants, [&](const Standing& tenant) {
      const bool may_pay =
          has_borrower ? tenant.borrowed() > 0 : fullness(tenant) >= kLeastFullness * most_fullness;
      return may_pay ? tenant.written : -1;
    });
  }
  // Loans settle in proportion to the square of the regret. Always taking from the least regret
  // would have memory swing to and fro.
  const double most_regret = tenants[greatest(tenants, &Standing::regret)].regret;
  return greatest(tenants, [&](const Standing& tenant) {
    const double claim = kPresumedRegret + (most_regret > 0 ? tenant.regret / most_regret : 0);
    return tenant.borrowed() / (claim * claim);
  });
}

}  // namespace cuckood::store
