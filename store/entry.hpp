#pragma once

#include <string_view>

#include "store/memory/chain.hpp"
#include "store/shard.hpp"

namespace cuckood::store {

// A value to store: whole pages, then a borrowed tail that is shorter than a page. A Spool makes
// one from bytes of any length.
struct Value {
  Chain chain;
  std::string_view tail;

  [[nodiscard]] std::size_t size() const { return chain.size() + tail.size(); }
};

// One key's place in the store, seen under its shard's lock. It holds a live item or none; an
// expired item is removed on sight. Views and references last until the next change.
class Entry {
 public:
  Entry(Shard& shard, const Key& key, Now now)
      : shard_{shard}, key_{key}, now_{now}, slot_{shard.find(key)} {
    if (!slot_) return;
    item_ = &shard.log[slot_.item()];
    if (expiry().has_passed(now)) remove_expired();
  }
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

  [[nodiscard]] bool found() const { return item_ != nullptr; }
  [[nodiscard]] bool was_expired() const { return was_expired_; }
  // Whether the shard gained or lost an item.
  [[nodiscard]] bool changed_shard() const { return changed_shard_; }

  // Stores a new item or replaces the present one, with a fresh CAS and no marks. Returns false,
  // and changes nothing, if the store is full and may not evict. Only under Store::write().
  // The policy places the item, unless it is new and `place` is given.
  [[nodiscard]] bool store(Value&& value, std::uint32_t flags, Expiry expiry,
                           std::optional<Placement> place = std::nullopt);

  // For a read that did not find it.
  void count_miss() { shard_.policy.note_miss(key_.hash); }

  // The rest need found().

  [[nodiscard]] const Item& item() const { return *item_; }
  [[nodiscard]] Expiry expiry() const { return item_->expiry; }
  [[nodiscard]] std::size_t value_size() const { return shard_.log.value_size(*item_); }
  [[nodiscard]] Chain chain() const {
    return item_->has_chain ? Chain::share(shard_.pool(), item_->chain()) : Chain{};
  }
  [[nodiscard]] Tail tail() const { return shard_.log.tail(slot_.item()); }

  void count_read() {
    shard_.policy.note_read(resident());
    if (!item_->fetched) item_->fetched = true;
    if (item_->accessed_at < now_.tick) item_->accessed_at = now_.tick;
  }
  void set_expiry(Expiry expiry) {
    item_->expiry = expiry;
    shard_.log.schedule_sweep(slot_.item(), now_);
    shard_.policy.note_touch(resident());
  }
  void set_cas(std::uint64_t cas) { item_->cas = cas; }
  void renew_cas() { item_->cas = shard_.next_cas(); }
  void set_stale(bool stale) { item_->stale = stale; }
  void set_claimed(bool claimed) { item_->claimed = claimed; }
  void set_fetched(bool fetched) { item_->fetched = fetched; }
  void erase();

 private:
  [[nodiscard]] Resident resident() const { return shard_.resident(key_.hash, *item_); }
  void remove_expired();
  [[nodiscard]] bool fits_in_place(const Item& header) const;
  [[nodiscard]] bool add(Item& header, Value& value, std::uint32_t flags,
                         std::optional<Placement> place);
  [[nodiscard]] bool replace(Item& header, Value& value, std::uint32_t flags);
  [[nodiscard]] bool append(Item& header, Value& value, std::uint32_t flags, Placement place);

  Shard& shard_;
  const Key& key_;
  const Now now_;
  Slot slot_;
  Item* item_ = nullptr;
  bool was_expired_ = false;
  bool changed_shard_ = false;
};

}  // namespace cuckood::store
