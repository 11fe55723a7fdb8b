#include "store/flash/recall.hpp"

namespace cuckood::store {

Recall::Recall(FlashReader& reader, std::span<const Wanted> keys, const Waker& wake, Now now)
    : tier_{reader.tier}, may_be_late_{!keys.front().changes_item} {
  const bool is_busy = reader.queue_length() >= FlashReader::kLongQueue;
  const std::size_t room = is_busy ? 0 : reader.engine.limit_pages() * kPageBytes / 64;
  for (std::size_t bytes = 0; const Wanted& wanted : keys) {
    const Key& key = wanted.key;
    const auto location = tier_.locate(key.text, now);
    const bool is_needed = &wanted == &keys.front();
    if (!location || (!is_needed && (location->is_in_ram || std::ranges::count(hashes_, key.hash))))
      continue;
    bytes += location->rough_size > wanted.most_bytes ? sizeof(HollowItem) : location->rough_size;
    if (!is_needed && bytes > room) break;
    reads_->push_back({std::string{key.text}, wanted.most_bytes, wanted.counts_as_read});
    hashes_.push_back(key.hash);
  }
  if (may_be_late_ && reader.queue_length() >= FlashReader::kFullQueue) {
    outcome_ = Outcome::kLate;
    return;
  }
  const auto read = [&reader, reads = reads_](std::size_t number, const DiskBuffer& buffer) {
    Read& each = (*reads)[number];
    each.hollow = reader.recall(each.key, each.most_bytes, each.counts_as_read, buffer);
  };
  request_.emplace(reader, reads_->size(), read, wake, now);
}

Wait Recall::wait(Now now) {
  if (!request_) return {};
  if (request_->is_done()) {
    end(Outcome::kDone);
  } else if (request_->has_stalled(now)) {
    end(Outcome::kStalled);
  } else if (may_be_late_ && request_->is_late(now)) {
    end(Outcome::kLate);
  }
  return request_ ? Wait{request_->next_look(now)} : Wait{};
}

void Recall::end(Outcome outcome) {
  request_.reset();
  outcome_ = outcome;
}

bool Recall::settle(Entry& entry, const Wanted& wanted, Now now) {
  const Key& key = wanted.key;
  if (outcome_ == Outcome::kDone) {
    const auto read = std::ranges::find(*reads_, key.text, &Read::key);
    return wanted.most_bytes != SIZE_MAX && read != reads_->end() && read->hollow &&
           read->hollow->stand_in(entry, key.text, tier_, now);
  }
  if ((outcome_ == Outcome::kLate && wanted.changes_item) || !take(key)) return false;
  if (wanted.changes_item) entry.erase();
  tier_.note_late_read(outcome_ == Outcome::kStalled, now);
  return true;
}

}  // namespace cuckood::store
