#include "store/disk_scan.hpp"

namespace cuckood::store {

DiskScan::DiskScan(Store& store) : store_{store}, began_at_{store.shared_.pool.stamp()} {
  if (store.shared_.flash) next_ = 0;
}

bool DiskScan::must_wait(std::size_t most, const FlashReader::Done& done, Now now) {
  if (!request_ && next_) {
    FlashTier& tier = *store_.shared_.flash;
    batch_ = std::make_shared<Batch>();
    next_ = tier.list(*next_, most, now, batch_->locations);
    batch_->found = std::vector<std::optional<HollowItem>>(batch_->locations.size());
    const auto read = [&tier, batch = batch_, now](std::size_t number, const DiskBuffer& buffer) {
      const FlashTier::Location& location = batch->locations[number];
      if (const auto start = tier.read_start(location, 0, buffer, now))
        batch->found[number].emplace(tier, location, *start);
    };
    request_ = store_.flash_reader_->request(batch_->found.size(), read, done, now);
  }
  return request_ && !request_->is_done() && !request_->has_stalled(now);
}

std::vector<DiskScan::Found> DiskScan::take(Now now) {
  std::vector<Found> items;
  if (!request_) return items;
  if (!std::exchange(request_, nullptr)->is_done()) {
    next_.reset();
    has_stalled_ = true;
    return items;
  }
  for (std::optional<HollowItem>& hollow : batch_->found) {
    if (!hollow) continue;
    const std::string_view key = hollow->item().key();
    store_.access(store_.key(key), now, [&](Entry& entry) {
      if (entry.found() ? entry.is_in_ram_since(began_at_)
                        : !entry.adopt(*hollow) && !entry.may_be_on_disk()) {
        return;
      }
      const ItemFacts facts = ItemView{store_.shards_.front()->log, hollow->item()}.facts();
      if (!facts.expiry.has_passed(now)) items.push_back({std::string{key}, facts});
    });
  }
  return items;
}

}  // namespace cuckood::store
