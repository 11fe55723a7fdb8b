#pragma once

#include <memory>
#include <mutex>

#include "store/base/tenant_map.hpp"
#include "store/eviction/policy.hpp"
#include "store/eviction/regret.hpp"
#include "store/item/item_log.hpp"
#include "store/shard/summaries.hpp"

namespace cuckood::store {

struct Reserve {
  Relaxed<double> share;
  Relaxed<double> bytes;

  [[nodiscard]] double share_of(std::size_t limit_bytes) const {
    return share + bytes / static_cast<double>(limit_bytes);
  }
};

// One tenant's part of a store. Its items lie in queues of their own, under a policy of their own.
struct Tenant {
  Tenant(const Config& config, Wakeup& maintenance, std::size_t tenants)
      : policy{config, maintenance, tenants}, queues(config.shards) {}

  Reserve reserve;
  Policy policy;
  QueueSummaries queues;
  Regret regret;  // Only kept up while there are other tenants.
  // Its items and their part of the tables. Each shard adds its changes, about a page at a time.
  alignas(kCacheLineBytes) std::atomic<std::int64_t> held_bytes{0};
  std::atomic<std::int64_t> written_bytes{0};  // Lately.
  std::atomic<std::ptrdiff_t> pages_of_connections{0};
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

  [[nodiscard]] std::shared_ptr<const TenantMap> map() const;
  [[nodiscard]] TenantId owner_of(std::string_view key) const {
    return are_several() ? map_of_this_thread().owner_of(key) : kOtherKeys;
  }
  // For one thread at a time. The shards must have room for its ids.
  void enact(std::shared_ptr<const TenantMap> map, bool moves_keys);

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
  [[nodiscard]] double reserved_share() const { return std::min(share_asked(), 1.0); }
  [[nodiscard]] double reserve_bytes(TenantId id) const;
  // Its reserve, and an equal part of what is not reserved.
  [[nodiscard]] double fair_share(TenantId id) const;
  // What its connections hold, unless that is mostly stored items which they are being sent.
  [[nodiscard]] std::size_t transfer_pages(TenantId id) const {
    return std::min<std::size_t>(all_[id]->pages_of_connections, pool_.transfer_pages());
  }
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
  // Valid until the thread's next call.
  [[nodiscard]] const TenantMap& map_of_this_thread() const;
  // What the reserves add up to. Those that are sizes can pass a limit that has been lowered.
  [[nodiscard]] double share_asked() const { return reserves_.share_of(pool_.limit_bytes()); }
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
  std::atomic<std::size_t> size_{1};
  std::array<std::unique_ptr<Tenant>, kMaxTenants> all_;
  mutable std::mutex map_mutex_;
  std::shared_ptr<const TenantMap> map_ = std::make_shared<TenantMap>();
  std::atomic<const TenantMap*> map_address_{map_.get()};
  Relaxed<double> defined_ = 1;  // How many the map has.
  Reserve reserves_;
  std::size_t paid_bytes_ = 0;
  Stamp faded_at_ = 0;
  Tick resized_at_ = 0;
};

}  // namespace cuckood::store
