#include "store/recall.hpp"

namespace cuckood::store {

Recall::Recall(Store& store, std::span<const Wanted> keys, FlashReader::Done done, Now now)
    : store_{store} {
  FlashReader& reader = *store.flash_reader_;
  const bool is_busy = reader.queue_length() >= FlashReader::kLongQueue;
  const std::size_t room = is_busy ? 0 : store.limit_pages() * kPageBytes / 64;
  for (std::size_t bytes = 0; const auto& [key, most_bytes] : keys) {
    const auto location = store.shared_.flash->locate(key.text, now);
    const bool is_needed = &key == &keys.front().key;
    if (!location || (!is_needed && (location->is_in_ram || std::ranges::count(hashes_, key.hash))))
      continue;
    bytes += location->rough_size > most_bytes ? sizeof(HollowItem) : location->rough_size;
    if (!is_needed && bytes > room) break;
    reads_->push_back({std::string{key.text}, most_bytes});
    hashes_.push_back(key.hash);
  }
  const auto read = [&reader, reads = reads_](std::size_t number, const DiskBuffer& buffer) {
    Read& each = (*reads)[number];
    each.hollow = reader.recall(each.key, each.most_bytes, buffer);
  };
  request_ = reader.request(reads_->size(), read, std::move(done), now);
}

bool Recall::is_over(Now now) {
  if (!request_) return true;
  if (!request_->is_done()) {
    if (!request_->is_hopeless(now)) return false;
    give_up(now);
  }
  request_.reset();
  return true;
}

std::unique_ptr<HollowItem> Recall::take_hollow_item(const Key& key) {
  if (!reads_) return nullptr;
  const auto read = std::ranges::find(*reads_, key.text, &Read::key);
  return read == reads_->end() ? nullptr : std::move(read->hollow);
}

void Recall::give_up(Now now) {
  for (const Read& read : *reads_) {
    store_.access(store_.key(read.key), now, [&](const Entry& entry) {
      if (entry.may_be_on_disk()) store_.shared_.flash->give_up_on(read.key, now);
    });
  }
  reads_.reset();
}

}  // namespace cuckood::store
