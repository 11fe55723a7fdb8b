#include "store/flash/disk_scan.hpp"

namespace cuckood::store {

Wait DiskScan::wait(std::size_t most_items, Now now) {
  if (!request_) {
    FlashTier& tier = reader_.tier;
    batch_ = std::make_shared<Batch>();
    std::vector<FlashTier::Location>& locations = batch_->locations = std::exchange(moved_, {});
    if (locations.empty()) next_ = tier.list(*next_, most_items, now, locations);
    batch_->found = std::vector<std::optional<HollowItem>>(locations.size());
    const auto read = [&tier, batch = batch_, now](std::size_t number, const DiskBuffer& buffer) {
      const FlashTier::Location& location = batch->locations[number];
      if (const auto start = tier.read_start(location, 0, buffer, now))
        batch->found[number].emplace(tier, location, *start);
    };
    request_.emplace(reader_, batch_->found.size(), read, wake_, now);
  }
  if (request_->is_done() || request_->has_stalled(now)) return {};
  return request_->next_look(now);
}

KeyScan::State DiskScan::list(std::size_t /*most_items*/, Now now, const List& list_item) {
  if (!request_->is_done()) return State::kStalled;
  request_.reset();
  Engine& engine = reader_.engine;
  for (std::optional<HollowItem>& hollow : batch_->found) {
    if (!hollow) continue;
    const std::string_view key = hollow->item().key();
    engine.access(engine.key(key), now, [&](Entry& entry) {
      if (entry.found() && entry.is_in_ram_since(began_at_)) return;
      if (!entry.found() && !hollow->stand_in(entry, key, reader_.tier, now)) {
        // Only a read can tell whether a newer record is of this key, or shares its fingerprint.
        const auto newer = reader_.tier.locate(key, now);
        if (newer && newer->position != hollow->location.position) moved_.push_back(*newer);
        return;
      }
      const ItemFacts facts = ItemView{engine.shards().front()->log, hollow->item()}.facts();
      if (!facts.expiry.has_passed(now)) list_item(key, facts);
    });
  }
  return next_ || !moved_.empty() ? State::kGoingOn : State::kDone;
}

}  // namespace cuckood::store
