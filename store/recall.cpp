#include "store/recall.hpp"

namespace cuckood::store {

Recall::Recall(Store& store, std::span<const Key> keys, FlashReader::Done done, Now now)
    : store_{store} {
  FlashReader& reader = *store.flash_reader_;
  const bool is_busy = reader.queue_length() >= FlashReader::kLongQueue;
  const std::size_t most_bytes = is_busy ? 0 : store.limit_pages() * kPageBytes / 64;
  for (std::size_t bytes = 0; const Key& key : keys) {
    const auto location = store.shared_.flash->locate(key.text, now);
    const bool is_needed = &key == keys.data();
    if (!location || (!is_needed && (location->is_in_ram || std::ranges::count(hashes_, key.hash))))
      continue;
    bytes += location->rough_size;
    if (!is_needed && bytes > most_bytes) break;
    keys_->emplace_back(key.text);
    hashes_.push_back(key.hash);
  }
  const auto read = [&reader, texts = keys_](std::size_t number, const DiskBuffer& buffer) {
    reader.recall((*texts)[number], buffer);
  };
  request_ = reader.request(keys_->size(), read, std::move(done), now);
}

bool Recall::is_over(Now now) {
  if (!request_) return true;
  if (!request_->is_done()) {
    if (!request_->is_hopeless(now)) return false;
    give_up(now);
  }
  request_.reset();
  keys_.reset();
  return true;
}

void Recall::give_up(Now now) {
  for (const std::string& key : *keys_) {
    store_.access(store_.key(key), now, [&](const Entry& entry) {
      if (entry.may_be_on_disk()) store_.shared_.flash->give_up_on(key, now);
    });
  }
}

}  // namespace cuckood::store
