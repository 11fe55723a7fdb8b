#include "store/flash/quota.hpp"

namespace cuckood::store {
namespace {

constexpr double kLap = 0.8;
constexpr double kSharePerMark = 1.0 / 32;
// Reserves that add up to more than this shrink alike. New items then get a quarter of the writes.
constexpr double kMostReserved = 0.6;

}  // namespace

bool DiskQuota::has_reserves() const {
  return tenants_.are_several() && tenants_.reserved_share() > 0;
}

double DiskQuota::share_of(std::uint64_t bytes, std::uint64_t records) const {
  return std::max(static_cast<double>(bytes) / capacity_,
                  static_cast<double>(records) * share_per_record_);
}

std::optional<std::uint64_t> DiskQuota::review(std::uint64_t head, std::size_t entries,
                                               std::size_t most_entries) {
  share_per_record_ = entries > most_entries / 2 ? 2 / static_cast<double>(most_entries) : 0;
  Mark now{head};
  for (std::size_t id = 0; id < tenants_.size(); ++id) {
    now.appended.push_back({appended_[id].bytes, appended_[id].records});
    now.records += now.appended.back().records;
  }
  const auto since = [&](const Mark& mark) {
    return share_of(head - mark.head, now.records - mark.records);
  };
  if (!marks_.empty() && since(marks_.back()) < kSharePerMark) return std::nullopt;
  marks_.push_back(now);
  std::uint64_t due = head - std::min(head, static_cast<std::uint64_t>(kLap * capacity_));
  for (; since(marks_.front()) > kLap; marks_.pop_front()) due = std::max(due, marks_.front().head);
  return due;
}

bool DiskQuota::is_owed_room(TenantId tenant) const {
  const auto& before = marks_.front().appended;
  const auto [bytes, records] = tenant < before.size() ? before[tenant] : Amount<std::uint64_t>{};
  const double used =
      share_of(appended_[tenant].bytes - bytes, appended_[tenant].records - records);
  const double scale = kMostReserved / std::max(tenants_.reserved_share(), kMostReserved);
  return used < tenants_.reserve_share(tenant) * scale;
}

}  // namespace cuckood::store
