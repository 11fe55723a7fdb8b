#include "store/disk_scan.hpp"

namespace cuckood::store {
namespace {

ItemFacts facts_of(const RecordHead& head, const FlashTier& tier, bool fetched) {
  Item item{.key_size = head.key_size};
  item.has_flags = head.flags != 0;
  item.has_chain = head.value_size() >= kPageBytes;
  return {.value_size = head.value_size(),
          .total_size = item.tail_offset() + head.value_size(),
          .expiry = tier.expiry_of(head),
          .accessed_at = tier.accessed_at(head),
          .cas = head.cas,
          .flags = head.flags,
          .fetched = fetched};
}

}  // namespace

DiskScan::DiskScan(Store& store) : store_{store}, began_at_{store.shared_.pool.stamp()} {
  if (store.shared_.flash) next_ = 0;
}

bool DiskScan::must_wait(std::size_t most, const FlashReader::Done& done, Now now) {
  if (!request_ && next_) {
    FlashTier& tier = *store_.shared_.flash;
    batch_ = std::make_shared<Batch>();
    next_ = tier.list(FlashTier::Which::kAll, *next_, most, now, batch_->locations);
    batch_->found.resize(batch_->locations.size());
    const auto read = [&tier, batch = batch_, now](std::size_t number, const DiskBuffer& buffer) {
      const FlashTier::Location& location = batch->locations[number];
      if (const auto start = tier.read_start(location, 0, buffer, now)) {
        batch->found[number] = {std::string{start->key},
                                facts_of(start->head, tier, location.fetched)};
      }
    };
    request_ = store_.flash_reader_->request(batch_->found.size(), read, done, now);
  }
  return request_ && !request_->is_done() && !request_->is_hopeless(now);
}

std::vector<DiskScan::Found> DiskScan::take(Now now) {
  std::vector<Found> items;
  if (!request_) return items;
  if (!std::exchange(request_, nullptr)->is_done()) {
    next_.reset();
    store_.shared_.flash->warn("did not answer in time, so a key dump is incomplete");
    return items;
  }
  for (std::optional<Found>& item : batch_->found) {
    if (!item || item->facts.expiry.has_passed(now)) continue;
    bool is_left_out = false;
    store_.access(store_.key(item->key), now, [&](const Entry& entry) {
      is_left_out = entry.found() ? entry.is_in_ram_since(began_at_) : !entry.may_be_on_disk();
    });
    if (!is_left_out) items.push_back(std::move(*item));
  }
  return items;
}

}  // namespace cuckood::store
