#pragma once

#include <algorithm>
#include <memory>
#include <span>

#include "store/compression/learner.hpp"
#include "store/shard/shard.hpp"

namespace cuckood::store {

// A learner for each tenant, since the size of a compressed value says something of the values that
// its dictionary came from. Tenants for which there is no memory share one that learns nothing.
//
// For one thread, except that any may reach the trainers through all().
class Learners {
 public:
  explicit Learners(SharedState& shared) : shared_{shared} {
    if (shared.config.tenants == 1) of(kOtherKeys);
  }

  Trainer::Shared training;

  Learner& of(TenantId tenant) {
    constexpr std::size_t kCacheBytesPerLearner = 16 << 20;
    if (by_tenant_[tenant] != nullptr) return *by_tenant_[tenant];
    const std::size_t memory = shared_.config.memory_bytes;
    const std::size_t most = std::max<std::size_t>(memory / kCacheBytesPerLearner, 1);
    if (size_ <= most) {
      const std::size_t learners = size_ < most ? std::min(shared_.tenants.size(), most) : 0;
      all_[size_] = std::make_unique<Learner>(shared_.dictionaries, training, memory, learners);
      ++size_;
    }
    return *(by_tenant_[tenant] = all_[size_ - 1].get());
  }

  [[nodiscard]] std::span<const std::unique_ptr<Learner>> all() const {
    return {all_.data(), size_};
  }
  // Null if there are several tenants, none of which may hold up the others.
  [[nodiscard]] const Learner* only() const {
    return shared_.tenants.are_several() ? nullptr : by_tenant_[kOtherKeys];
  }
  void forget(const TenantSet& tenants) {
    for (std::size_t id = 0; id < kMaxTenants; ++id) {
      if (tenants[id] && by_tenant_[id] != nullptr) by_tenant_[id]->forget();
    }
  }

 private:
  SharedState& shared_;
  std::array<Learner*, kMaxTenants> by_tenant_{};
  std::array<std::unique_ptr<Learner>, kMaxTenants> all_;
  std::atomic<std::size_t> size_{0};
};

}  // namespace cuckood::store
