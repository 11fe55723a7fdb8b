#include "store/snapshot/restorer.hpp"

#include "store/engine/prefetcher.hpp"

namespace cuckood::store::snapshot {
namespace {

// Storing this takes over ten times as long as starting a thread.
constexpr std::size_t kBytesPerPart = 512 << 10;
// For two parts, in buffers that may have doubled, and for what the store takes before the next
// look.
constexpr std::size_t kRoomPerThread = 16 * kBytesPerPart;

}  // namespace

Restorer::Restorer(Engine& engine, Now now, std::size_t threads)
    : engine_{engine}, now_{now}, filling_(threads), storing_(threads) {}

void Restorer::add(const SavedItem& item, std::string_view key, std::string_view value) {
  const Hash hash = engine_.key(key).hash;
  Part& part = filling_[shard_of(hash, engine_.config().shards) % filling_.size()];
  part.items.push_back({item, hash, value.size()});
  part.bytes.append(key).append(value);
  if (filling_.size() == 1) {
    if (part.items.size() == Prefetcher::kMaxKeys) store_and_clear(part);
    return;
  }
  filled_bytes_ += sizeof(Pending) + key.size() + value.size();
  if (filled_bytes_ >= kBytesPerPart * filling_.size()) start_storing();
}

void Restorer::start_storing() {
  wait();
  // The batches borrow memory that the store has yet to fill. Its last part is filled without them.
  const auto room = static_cast<std::ptrdiff_t>(pages_for(kRoomPerThread * filling_.size()));
  if (engine_.shared().pool.spare_pages() < room) return go_on_alone();
  filling_.swap(storing_);
  filled_bytes_ = 0;
  // If no thread can be started, wait() does the work.
  for (Part& part : storing_)
    threads_.push_back(std::async([this, &part] { store_and_clear(part); }));
}

void Restorer::go_on_alone() {
  finish();
  filling_ = std::vector<Part>(1);
  storing_.clear();
}

void Restorer::wait() {
  for (std::future<void>& thread : std::exchange(threads_, {})) thread.get();
}

void Restorer::finish() {
  wait();
  for (Part& part : filling_) store_and_clear(part);
  filled_bytes_ = 0;
}

void Restorer::store_and_clear(Part& part) {
  std::string_view bytes = part.bytes;
  for (std::span<const Pending> left = part.items; !left.empty();) {
    const auto group = left.first(std::min(left.size(), Prefetcher::kMaxKeys));
    left = left.subspan(group.size());
    Prefetcher prefetcher{engine_};
    std::array<Key, Prefetcher::kMaxKeys> keys;
    for (std::size_t i = 0; i < group.size(); ++i) {
      keys[i].hash = group[i].hash;
      prefetcher.add(keys[i], true);
    }
    prefetcher.start();
    for (std::size_t i = 0; const auto& [item, hash, value_size] : group) {
      prefetcher.advance();
      Key& key = keys[i++];
      key.text = bytes.substr(0, item.header.key_size);
      key.tenant = engine_.shared().tenants.owner_of(key.text);
      store_now(item, key, Value{bytes.substr(key.text.size(), value_size)});
      bytes.remove_prefix(key.text.size() + value_size);
    }
  }
  part.items.clear();
  part.bytes.clear();
}

void Restorer::store_now(const SavedItem& item, const Key& key, Value value) {
  value.encoding = item.encoding;
  engine_.write(key, now_, [&](Entry& entry) {
    if (entry.found()) return;
    if (!entry.bring_back(item.header, item.flags, std::move(value), item.place)) {
      ++refused;
    } else if (item.belongs_in_tier) {
      entry.move_to_tier();
    }
  });
}

}  // namespace cuckood::store::snapshot
