#include "store/engine/entry.hpp"

#include <cassert>

namespace cuckood::store {
namespace {

// As the policy counts them.
std::size_t bytes_of(const Item& header, const Value& value) {
  const std::size_t size = header.is_compressed ? value.encoding.plain_size() : value.size();
  return ItemLog::plain_bytes(header, size) + kIndexBytesPerItem;
}

}  // namespace

void Entry::remove_expired() {
  shard_.expire(std::exchange(slot_, {}));
  item_ = nullptr;
  was_expired_ = changed_shard_ = true;
}

void Entry::forget_copy_in_tier() {
  shard_.forget_copy_in_tier(key_.text);
  if (has_stand_in()) item_ = nullptr;
}

void Entry::erase() {
  if (!slot_) {
    shard_.policy.note_erase(key_.hash, key_.tenant);  // A larger cache might have had it.
    return forget_copy_in_tier();
  }
  shard_.policy.note_erase(resident());
  shard_.erase(std::exchange(slot_, {}));
  item_ = nullptr;
  changed_shard_ = true;
}

bool Entry::fits_in_place(const Item& header) const {
  return item_->tail_size == header.tail_size && item_->has_flags == header.has_flags &&
         !item_->has_chain && !header.has_chain && !item_->is_compressed && !header.is_compressed;
}

bool Entry::store(Value&& value, std::uint32_t flags, Expiry expiry,
                  std::optional<Placement> place) {
  assert(!key_.text.empty() && key_.text.size() <= kMaxKeyBytes && value.tail.size() < kPageBytes);
  forget_copy_in_tier();
  const Fields fields{flags, value.chain.id(), value.encoding};
  Item header{.cas = shard_.next_cas(),
              .expiry = expiry,
              .key_size = static_cast<std::uint8_t>(key_.text.size())};
  header.set_accessed_at(now_.tick);
  header.describe(fields, value.tail.size());
  const bool stored = found() ? replace(header, value, fields) : add(header, value, fields, place);
  if (stored) ++shard_.counts["total_items"];
  return stored;
}

bool Entry::revise(Value&& value) {
  const bool stored = store(std::move(value), item_->flags(), item_->expiry);
  if (stored) --shard_.counts["total_items"];
  return stored;
}

void Entry::recode(const DetachedValue& old, Value&& value) {
  if (!found() || item().value_size() != old.size || item().is_slow_to_read() != old.is_in_blocks ||
      !DetachedValue{item()}.is_same_as(old)) {
    return;
  }
  const Fields fields{item_->flags(), value.chain.id(), value.encoding};
  Item header = *item_;
  header.describe(fields, value.tail.size());
  static_cast<void>(append(header, value, fields, resident().place()));
}

bool Entry::bring_back(Item header, std::uint32_t flags, Value&& value,
                       std::optional<Placement> place) {
  const Fields fields{flags, value.chain.id(), value.encoding};
  header.describe(fields, value.tail.size());
  shard_.policy.note_regret(key_);
  return add(header, value, fields, place);
}

void Entry::move_to_tier() {
  if (!shard_.move_to_tier(slot_, now_)) return;
  slot_ = {};
  item_ = nullptr;
}

bool Entry::add(Item& header, Value& value, const Fields& fields, std::optional<Placement> place) {
  const Arrival arrival = shard_.policy.arrival_of(key_.hash);
  if (arrival.is_ghost) ++shard_.counts["ghost_hits"];
  if (!append(header, value, fields, place ? *place : placer().place_new(arrival))) {
    shard_.policy.note_new({key_.hash, key_.tenant, header, bytes_of(header, value), Page{}},
                           arrival);
    return false;
  }
  shard_.policy.note_new(resident(), arrival);
  return true;
}

bool Entry::replace(Item& header, Value& value, const Fields& fields) {
  const bool is_same_size = fits_in_place(header);
  if (is_same_size) {
    mark(header, shard_.policy.keep_in_place(resident()));
    shard_.log.overwrite(slot_.item(), header, fields.flags, value.tail, now_);
  } else {
    const Placement place = placer().place_rewritten(resident().place());
    if (!append(header, value, fields, place)) return false;
  }
  shard_.policy.note_rewrite(resident(), is_same_size);
  return true;
}

bool Entry::append(Item& header, Value& value, const Fields& fields, Placement place) {
  const bool frees_memory = header.is_compressed && found();
  // Without compression, such a rewrite would need no room. With it, the room soon comes back.
  const bool may_borrow = found() && value.size() <= item().value_size();
  // Asked again under the lock, or the item could get into an old tenant's queue behind the sorter.
  const TenantId tenant = shard_.tenants().owner_of(key_.text);
  const Queue queue = shard_.policy.queue_for(tenant, place.stage, bytes_of(header, value));
  if (!frees_memory && !shard_.can_afford(queue, header, may_borrow)) return false;
  mark(header, place);

  changed_shard_ = true;
  const ItemRef ref = shard_.log.append(queue, header, fields, key_.text, value.tail, now_);
  // The old item goes first, since it may hold the same chain, which must be counted only once.
  if (found()) shard_.log.kill(slot_.item());
  if (header.has_chain) std::move(value.chain).give_to_item();
  if (header.has_chain && !header.is_compressed)
    shard_.note_large_value(key_.hash, shard_.log[ref], now_);
  if (found()) {
    slot_.point_to(ref);
  } else if (const Slot slot = shard_.link(key_.hash, ref, now_)) {
    slot_ = slot;
  } else {
    shard_.log.kill(ref);
    return false;
  }
  item_ = &shard_.log[ref];
  return true;
}

}  // namespace cuckood::store
