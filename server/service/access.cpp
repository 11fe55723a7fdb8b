#include "server/service/access.hpp"

#include "server/security/tenant_file.hpp"
#include "server/security/users.hpp"

namespace cuckood::server {

Access::Access(Credentials& credentials, store::Store& store, ServerCounts& counts)
    : credentials_{credentials},
      store_{store},
      counts_{counts},
      of_others_{Rights::of_admin(store.tenant_map())} {
  credentials.follow_tenants(std::bind_front(&Access::enact, this));
}

void Access::enact(const TenantFile& file) {
  counts_.reset(store_.set_tenants(file.tenants));
  const auto tenants = store_.tenant_map();
  const auto users = credentials_.users();
  std::map<std::string, Rights, std::less<>> by_user;
  const auto change = [&](const std::string& user, const std::function<void(Rights&)>& how) {
    for (const std::string& name : users ? users->names_of(user) : std::vector<std::string>{})
      how(by_user.try_emplace(name, Rights{tenants}).first->second);
  };
  for (const TenantFile::Grant& grant : file.grants) {
    const auto found =
        std::ranges::find(tenants->tenants(), grant.tenant, &store::TenantSpec::name);
    const auto id = static_cast<std::size_t>(found - tenants->tenants().begin());
    change(grant.user, [&](Rights& rights) {
      rights.reads.set(id);
      if (grant.may_write) rights.writes.set(id);
    });
  }
  for (const std::string& admin : file.admins)
    change(admin, [&](Rights& rights) { rights = Rights::of_admin(tenants); });

  const std::scoped_lock lock{mutex_};
  by_user_.swap(by_user);
  of_others_ = users ? Rights{tenants} : Rights::of_admin(tenants);
  ++version_;
}

const Rights& Access::find(std::string_view user) const {
  const auto found = by_user_.find(user);
  return found != by_user_.end() ? found->second : of_others_;
}

Rights Access::rights_of(std::string_view user) const {
  const std::scoped_lock lock{mutex_};
  return find(user);
}

bool Access::has_room_for(std::string_view user, const Connections& connections,
                          std::size_t limit) const {
  constexpr std::size_t kPartKept = 4;
  const std::scoped_lock lock{mutex_};
  if (of_others_.is_admin) return true;
  std::map<std::size_t, std::size_t> by_party;
  for (const auto& [name, rights] : by_user_) by_party[rights.party()] = 0;
  const std::size_t kept_for_each =
      std::max<std::size_t>(limit / kPartKept / std::max<std::size_t>(by_party.size(), 1), 1);
  std::size_t taken = 0;
  for (const auto& [name, count] : connections) {
    taken += count;
    if (const auto party = by_party.find(find(name).party()); party != by_party.end())
      party->second += count;
  }
  for (const auto& [party, count] : by_party) {
    if (count >= kept_for_each) continue;
    if (party == find(user).party()) return true;
    taken += kept_for_each - count;
  }
  return taken < limit;
}

}  // namespace cuckood::server
