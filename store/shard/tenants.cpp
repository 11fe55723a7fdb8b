#include "store/shard/tenants.hpp"

#include "store/eviction/arbiter.hpp"

namespace cuckood::store {
namespace {

// Regrets and rates of writing fade this many times as a cache's worth is written.
constexpr std::size_t kFadesPerTurnover = 32;
constexpr double kRegretKept = 0.96;
// A tenant is followed over sizes within this factor of an equal share of the memory.
constexpr double kSpread = 4;

}  // namespace

Tenants::Tenants(const Config& config, PagePool& pool, Wakeup& maintenance)
    : config_{config}, pool_{pool}, maintenance_{maintenance} {
  all_[kOtherKeys] = std::make_unique<Tenant>(config, maintenance, config.tenants);
}

std::shared_ptr<const TenantMap> Tenants::map() const {
  const std::scoped_lock lock{map_mutex_};
  return map_;
}

const TenantMap& Tenants::map_of_this_thread() const {
  thread_local std::shared_ptr<const TenantMap> held;
  if (held.get() != map_address_) held = map();
  return *held;
}

void Tenants::enact(std::shared_ptr<const TenantMap> map, bool moves_keys) {
  const std::vector<TenantSpec>& specs = map->tenants();
  const auto named = static_cast<std::size_t>(
      std::ranges::count_if(specs, [](const TenantSpec& spec) { return !spec.name.empty(); }));
  for (std::size_t id = size(); id < specs.size(); ++id)
    all_[id] = std::make_unique<Tenant>(config_, maintenance_, named);
  size_ = std::max(size(), specs.size());
  Reserve sum;
  for (const TenantId id : tenant_ids(size())) {
    Reserve& reserve = all_[id]->reserve;
    sum.share += reserve.share = id < specs.size() ? specs[id].reserve_share : 0;
    sum.bytes += reserve.bytes =
        id < specs.size() ? static_cast<double>(specs[id].reserve_bytes) : 0;
  }
  reserves_ = sum;
  defined_ = static_cast<double>(map->size());

  // Odd while it is unclear which map is in force.
  if (moves_keys) ++moves;
  std::unique_lock lock{map_mutex_};
  map_.swap(map);
  map_address_ = map_.get();
  lock.unlock();
  if (moves_keys) ++moves;
  pay_for_memory();
  resize_policies();
  maintenance_.signal();
}

// The process's own allowance covers the policy of a store without tenants.
void Tenants::pay_for_memory() {
  std::size_t bytes = map()->memory_bytes();
  for (const auto& tenant : all()) {
    bytes += sizeof(Tenant) + tenant->policy.memory_bytes() +
             config_.shards * (sizeof(QueueSummary) + ItemLog::kBytesPerTenant);
  }
  bytes = are_several() ? bytes - std::min(bytes, Policy::kMostBytes) : 0;
  pool_.add_outside_bytes(PagePool::Outside::kOther,
                          static_cast<std::ptrdiff_t>(bytes - std::exchange(paid_bytes_, bytes)));
}

double Tenants::reserve_share(TenantId id) const {
  return all_[id]->reserve.share_of(pool_.limit_bytes()) / std::max(share_asked(), 1.0);
}

double Tenants::reserve_bytes(TenantId id) const {
  return reserve_share(id) * static_cast<double>(pool_.limit_bytes() - bytes_aside());
}

double Tenants::fair_share(TenantId id) const {
  return reserve_share(id) + (1 - reserved_share()) / defined_;
}

std::ptrdiff_t Tenants::pages_kept_from(TenantId id) const {
  if (!are_several() || !is_borrowing(id)) return 0;
  double unused = 0;
  for (const TenantId other : tenant_ids(size()))
    unused += std::max(reserve_bytes(other) - static_cast<double>(all_[other]->held_bytes), 0.0);
  return static_cast<std::ptrdiff_t>(unused / kPageBytes);
}

TenantId Tenants::next_to_evict_from(bool is_overrun) const {
  if (!are_several()) return kOtherKeys;
  std::array<Standing, kMaxTenants> standings;
  std::array<TenantId, kMaxTenants> ids;
  std::size_t count = 0;
  for (const TenantId id : tenant_ids(size())) {
    const Tenant& tenant = *all_[id];
    const auto held = static_cast<double>(tenant.held_bytes);
    if (held <= 0) continue;
    ids[count] = id;
    standings[count++] = {held + static_cast<double>(transfer_pages(id) * kPageBytes),
                          reserve_bytes(id), static_cast<double>(tenant.written_bytes),
                          tenant.regret.value()};
  }
  return count == 0 ? kOtherKeys : ids[choose_tenant({standings.data(), count}, is_overrun)];
}

Ranks Tenants::ranks() const {
  Ranks ranks;
  for (const auto& tenant : all())
    ranks.by_tenant.push_back(tenant->policy.ranks(add_up(tenant->queues, pool_.stamp()).queues));
  return ranks;
}

void Tenants::resize_policies() {
  if (!are_several()) return all_[kOtherKeys]->policy.resize(room_bytes() * gain);
  const double equal_share = room_bytes() / defined_;
  const auto spare = static_cast<double>(std::max<std::ptrdiff_t>(pool_.spare_pages(), 0));
  for (const TenantId id : tenant_ids(size())) {
    Tenant& tenant = *all_[id];
    const double can_have = static_cast<double>(tenant.held_bytes) + spare * kPageBytes;
    tenant.policy.resize(std::max({can_have, reserve_bytes(id), equal_share / kSpread}) * gain);
    tenant.regret.set_reach(std::min(room_bytes(), equal_share * kSpread));
  }
}

void Tenants::start_afresh(const TenantSet& tenants) {
  for (const TenantId id : tenant_ids(size())) {
    if (!tenants[id]) continue;
    all_[id]->policy.start_afresh(pool_.limit_bytes());
    all_[id]->regret.fade(0);
  }
  if (are_several()) resize_policies();
}

void Tenants::favour_proven_items(bool favours) {
  for (const auto& tenant : all()) tenant->policy.favour_proven_items(favours);
}

bool Tenants::step(Now now) {
  bool worked = false;
  for (const auto& tenant : all()) worked = tenant->policy.catch_up(now) || worked;
  if (!are_several()) return worked;
  const bool fades = pool_.stamp() - faded_at_ > pool_.limit_pages() / kFadesPerTurnover;
  if (fades) {
    faded_at_ = pool_.stamp();
    for (const auto& tenant : all()) {
      tenant->regret.fade(kRegretKept);
      tenant->written_bytes -= tenant->written_bytes / 2;
    }
  }
  if (std::exchange(resized_at_, now.tick) != now.tick || fades) resize_policies();
  return worked;
}

}  // namespace cuckood::store
