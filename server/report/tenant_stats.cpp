#include "server/report/tenant_stats.hpp"

#include <fmt/format.h>

#include "protocol/model/command.hpp"

namespace cuckood::server {
namespace {

// No tenant can have this name.
constexpr std::string_view kUnclaimed = ".unclaimed";

store::TenantStats sum_of(const store::Stats& store, const store::TenantSet& tenants) {
  store::TenantStats sum;
  for (const store::TenantId id : store::tenant_ids(store.tenants.size())) {
    if (tenants[id]) sum.add(store.tenants[id]);
  }
  return sum;
}

void add_tenant(StatList& list, std::string_view tenant, const store::TenantStats& held,
                const TenantTotals& counts, const store::CurveReading& curve) {
  const auto add = [&](std::string_view name, auto value, store::Metric metric) {
    list.add(fmt::format("{}:{}", tenant, name), value, metric);
    list.back().tenant = tenant;
  };
  add("curr_items", held.items, {"cuckood_tenant_items", "A tenant's items in RAM."});
  add("bytes", held.held_bytes, {"cuckood_tenant_bytes", "Those, with their part of the tables."});
  add("reserve_bytes", held.reserve_bytes,
      {"cuckood_tenant_reserve_bytes", "What a tenant may hold without losing any to another."});
  add("evictions", held.evictions, {"cuckood_tenant_evictions_total", "A tenant's items evicted."});
  add("evicted_time", held.evicted_idle_seconds,
      {"cuckood_tenant_evicted_time_seconds", "Idle time of a tenant's last item evicted."});
  for (std::size_t row = 0; row < kTenantStats.size(); ++row)
    add(kTenantStats[row].name, counts.numbers[row], kTenantStats[row].metric);
  for (std::size_t i = 0; curve.has_enough_samples && i < kCurveLabels.size(); ++i) {
    add(fmt::format("hit_ratio_{}", store::CurveReading::kPercents[i]),
        Decimal{curve.hit_ratios[i], 4},
        {"cuckood_tenant_predicted_hit_ratio",
         "A tenant's recent reads that would have hit in RAM with that percentage of its memory.",
         kCurveLabels[i]});
  }
}

}  // namespace

void add_tenants(StatList& list, Service& service, const store::Stats& store, const Rights& rights,
                 store::Now now) {
  const std::vector<store::CurveReading> curves = service.store.curves(now);
  for (const store::TenantId id : store::tenant_ids(store.tenants.size())) {
    std::string_view name = rights.tenants->name_of(id);
    if (name.empty() && id == store::kOtherKeys) name = kUnclaimed;
    if (name.empty() || !rights.reads[id]) continue;
    add_tenant(list, name, store.tenants[id], service.counts.totals_of(store::TenantSet{}.set(id)),
               curves[id]);
  }
}

void add_own_totals(StatList& list, Service& service, const Rights& rights, store::Now now) {
  const store::TenantStats held = sum_of(service.store.stats(now), rights.reads);
  const TenantTotals counts = service.counts.totals_of(rights.reads);
  list.add("cmd_get", counts["get_hits"] + counts["get_misses"]);
  list.add_all(counts);
  list.add("curr_items", held.items);
  list.add("bytes", held.bytes);
  list.add("evictions", held.evictions);
  list.add("evicted_time", held.evicted_idle_seconds);
  list.add("limit_maxbytes", service.store.limit_bytes());
}

void add_own_items(StatList& list, Service& service, const Rights& rights, store::Now now) {
  const store::TenantStats held = sum_of(service.store.stats(now), rights.reads);
  const auto add = [&](std::string_view name, std::uint64_t value) {
    if (held.items != 0) list.add(fmt::format("items:{}:{}", protocol::kOnlyClass, name), value);
  };
  add("number", held.items);
  add("mem_requested", held.bytes);
  add("evicted", held.evictions);
  add("evicted_time", held.evicted_idle_seconds);
}

}  // namespace cuckood::server
