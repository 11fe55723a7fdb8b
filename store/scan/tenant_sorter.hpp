#pragma once

#include "store/engine/engine.hpp"
#include "store/scan/scan.hpp"

namespace cuckood::store {

// After keys have changed tenant, moves their items to the new tenants' queues, in the background.
class TenantSorter final : private Feature {
 public:
  explicit TenantSorter(Engine& engine) : engine_{engine} { engine.add(*this); }

 private:
  bool step(Now now) override {
    Tenants& tenants = engine_.shared().tenants;
    const std::uint64_t moves = tenants.moves;
    if (moves == tenants.sorted || moves % 2 != 0) return false;
    if (std::exchange(moves_in_pass_, moves) != moves) pass_.emplace(engine_.shards());
    pass_->change_step([now](Shard& shard, PageId page, std::size_t from) {
      sort_by_tenant(shard, page, from, now);
    });
    engine_.reclaimer().make_up_for(1, now);
    if (pass_->done()) tenants.sorted = moves;
    return true;
  }
  void add_to(Stats& /*stats*/) override {}

  Engine& engine_;
  std::optional<Scan> pass_;
  std::uint64_t moves_in_pass_ = 0;
};

}  // namespace cuckood::store
