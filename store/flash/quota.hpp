#pragma once

#include <deque>

#include "store/shard/tenants.hpp"

namespace cuckood::store {

// Keeps each tenant its reserve of the disk. Records do not say whose they are, so this counts what
// each has appended in the last lap of the log. One that has used less than its reserve has its
// oldest records rescued before they are overwritten.
//
// With small items the index fills before the log does. Then a lap is what half of the index holds,
// so that records are rescued long before it would evict them.
class DiskQuota {
 public:
  DiskQuota(const Tenants& tenants, std::uint64_t capacity)
      : tenants_{tenants}, capacity_{static_cast<double>(capacity)} {}

  // Thread-safe.
  void note_record(TenantId tenant, std::size_t bytes) {
    if (!tenants_.are_several()) return;
    appended_[tenant].bytes += bytes;
    ++appended_[tenant].records;
  }

  // The rest are for one thread.
  [[nodiscard]] bool has_reserves() const;
  // To be called regularly. Now and then it returns a position before which records should be
  // rescued, if they are owed that.
  [[nodiscard]] std::optional<std::uint64_t> review(std::uint64_t head, std::size_t entries,
                                                    std::size_t most_entries);
  [[nodiscard]] TenantId owner_of(std::string_view key) const { return tenants_.owner_of(key); }
  [[nodiscard]] bool is_owed_room(TenantId tenant) const;

 private:
  template <class Count>
  struct Amount {
    Count bytes{};
    Count records{};
  };
  // How things stood at some time.
  struct Mark {
    std::uint64_t head = 0;
    std::uint64_t records = 0;
    std::vector<Amount<std::uint64_t>> appended;
  };

  // As a part of the disk, or of the index if that is more.
  [[nodiscard]] double share_of(std::uint64_t bytes, std::uint64_t records) const;

  const Tenants& tenants_;
  const double capacity_;
  std::array<Amount<std::atomic<std::uint64_t>>, kMaxTenants> appended_;
  double share_per_record_ = 0;
  std::deque<Mark> marks_;  // The first is from about a lap ago.
};

}  // namespace cuckood::store
