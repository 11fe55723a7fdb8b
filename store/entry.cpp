#include "store/entry.hpp"

#include <cassert>

namespace cuckood::store {

void Entry::remove_expired() {
  shard_.expire(slot_);
  item_ = nullptr;
  was_expired_ = changed_shard_ = true;
}

void Entry::erase() {
  shard_.remove(slot_);
  item_ = nullptr;
  changed_shard_ = true;
}

bool Entry::fits_in_place(const Item& header) const {
  return found() && item_->tail_size == header.tail_size && item_->has_flags == header.has_flags &&
         !item_->has_chain && !header.has_chain;
}

bool Entry::store(Value&& value, std::uint32_t flags, Expiry expiry, Queue queue_if_new) {
  assert(!key_.text.empty() && key_.text.size() <= kMaxKeyBytes && value.tail.size() < kPageBytes);
  Item header{.cas = shard_.next_cas(),
              .expiry = expiry,
              .accessed_at = now_.tick,
              .tail_size = static_cast<std::uint16_t>(value.tail.size()),
              .key_size = static_cast<std::uint8_t>(key_.text.size()),
              .has_flags = flags != 0,
              .has_chain = !value.chain.empty()};
  if (found()) header.frequency = item_->frequency;

  if (fits_in_place(header)) {
    // It keeps the old item's place in the queue, which may be next to go.
    if (header.frequency == 0) header.frequency = 1;
    shard_.log.overwrite(slot_.item(), header, flags, value.tail, now_);
  } else if (!append(header, value, flags, queue_if_new)) {
    return false;
  }
  ++shard_.counters.items_stored;
  return true;
}

bool Entry::append(const Item& header, Value& value, std::uint32_t flags, Queue queue) {
  if (found()) {
    queue = shard_.log.queue_of(slot_.item());
  } else if (shard_.recall_ghost(key_.hash)) {
    queue = Queue::kMain;
  }
  if (!shard_.can_afford(queue, header)) return false;

  changed_shard_ = true;
  const ItemRef ref =
      shard_.log.append(queue, header, flags, value.chain.id(), key_.text, value.tail, now_);
  // The old item goes first, since it may hold the same chain, which must be counted only once.
  if (found()) shard_.log.kill(slot_.item());
  if (header.has_chain) std::move(value.chain).give_to_item();
  if (found()) {
    slot_.point_to(ref);
  } else if (const Slot slot = shard_.link(key_.hash, ref)) {
    slot_ = slot;
  } else {
    shard_.log.kill(ref);
    return false;
  }
  item_ = &shard_.log[ref];
  return true;
}

}  // namespace cuckood::store
