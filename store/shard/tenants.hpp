#pragma once

#include <deque>
#include <memory>

#include "store/base/tenant_map.hpp"
#include "store/eviction/policy.hpp"
#include "store/eviction/regret.hpp"
#include "store/item/item_log.hpp"
#include "store/shard/summaries.hpp"

namespace cuckood::store {

// One tenant's part of a store. Its items lie in queues of their own, under a policy of their own.
struct Tenant {
  Tenant(const Config& config, Wakeup& maintenance, std::size_t tenants)
      : policy{config, maintenance, tenants}, queues(config.shards) {}

  Policy policy;
  QueueSummaries queues;
  Regret regret;  // Only kept up while there are other tenants.
  // Its items and their part of the tables. Each shard adds its changes, about a page at a time.
  alignas(kCacheLineBytes) std::atomic<std::int64_t> held_bytes{0};
  std::atomic<std::int64_t> written_bytes{0};  // Lately.
};

// Of each queue's unread items.
struct Ranks {
  std::vector<PerQueue<Rank>> by_tenant;

  // A tenant may have been added since.
  [[nodiscard]] Rank operator[](Queue queue) const {
    return queue.tenant() < by_tenant.size() ? by_tenant[queue.tenant()][queue] : Rank::kNew;
  }
};

// Divides a store's memory among its tenants. Thread-safe, and takes no shard's lock.
class Tenants {
 public:
  Tenants(const Config& config, PagePool& pool, Wakeup& maintenance);

  // It lasts as long as the store does, even once it has been replaced.
  [[nodiscard]] const TenantMap& map() const { return *map_.load(std::memory_order_acquire); }
  // A change takes these two calls, from one thread at a time. In between, the shards must be given
  // room for the new ids.
  [[nodiscard]] const TenantMap& prepare(const std::vector<TenantSpec>& tenants);
  void enact(const TenantMap& map, bool moves_keys);

  // Ids are below this, which never falls.
  [[nodiscard]] std::size_t size() const { return size_.load(std::memory_order_acquire); }
  [[nodiscard]] bool are_several() const { return size() > 1; }
  [[nodiscard]] Tenant& operator[](TenantId id) const { return *all_[id]; }
  [[nodiscard]] std::span<const std::unique_ptr<Tenant>> all() const {
    return {all_.data(), size()};
  }

  // Rises before keys change tenant. Their items lie in the old queues until `sorted` has caught
  // up.
  std::atomic<std::uint64_t> moves{0};
  std::atomic<std::uint64_t> sorted{0};
  [[nodiscard]] bool are_items_sorted() const { return sorted == moves; }

  [[nodiscard]] double reserve_share(TenantId id) const;
  [[nodiscard]] double reserved_share() const { return shares(map()).of_all; }
  [[nodiscard]] double reserve_bytes(TenantId id) const;
  // Its reserve, and an equal part of what is not reserved.
  [[nodiscard]] double fair_share(TenantId id) const;
  [[nodiscard]] bool is_borrowing(TenantId id) const {
    return static_cast<double>(all_[id]->held_bytes) > reserve_bytes(id);
  }
  // For a store that may not evict, and so could not take a loan back: the pages that must stay
  // free for the reserves of others.
  [[nodiscard]] std::ptrdiff_t pages_kept_from(TenantId id) const;
  [[nodiscard]] TenantId next_to_evict_from(bool is_overrun = false) const;
  [[nodiscard]] Ranks ranks() const;

  // How many times more the memory holds for being recoded.
  Relaxed<double> gain = 1;
  // For when the room for items may have changed.
  void resize_policies();
  void start_afresh(const TenantSet& tenants = kAllTenants);
  void favour_proven_items(bool favours);
  // A step of maintenance, for one thread. Returns false if there was nothing to do.
  bool step(Now now);

 private:
  struct Shares {
    double of_all;     // What the reserves add up to, or 1 if that is less.
    double per_share;  // These two turn a tenant's reserve into its part of the memory.
    double per_byte;

    [[nodiscard]] double of(const TenantSpec& tenant) const {
      return tenant.reserve_share * per_share +
             static_cast<double>(tenant.reserve_bytes) * per_byte;
    }
  };

  [[nodiscard]] Shares shares(const TenantMap& map) const;
  [[nodiscard]] double room_bytes() const {
    return static_cast<double>(pool_.limit_pages() * kPageBytes);
  }
  // The index of a disk, which is all tenants'.
  [[nodiscard]] std::size_t bytes_aside() const {
    return std::min(pool_.pages_aside() * kPageBytes, pool_.limit_bytes());
  }
  void pay_for_memory();

  const Config& config_;
  PagePool& pool_;
  Wakeup& maintenance_;
  std::atomic<const TenantMap*> map_;
  std::atomic<std::size_t> size_{1};
  std::array<std::unique_ptr<Tenant>, kMaxTenants> all_;
  std::deque<TenantMap> maps_{1};  // Each that there has been, since readers take no lock.
  std::size_t paid_bytes_ = 0;
  Stamp faded_at_ = 0;
  Tick resized_at_ = 0;
};

}  // namespace cuckood::store
