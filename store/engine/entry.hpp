#pragma once

#include <string_view>

#include "store/item/item_view.hpp"
#include "store/shard/shard.hpp"

namespace cuckood::store {

// A value to store. A PageBuffer makes one from bytes of any length.
struct Value {
  // Borrows the bytes, which must be fewer than kPageBytes.
  Value(std::string_view bytes = {}) : tail{bytes} {}

  [[nodiscard]] std::size_t size() const { return chain.size() + tail.size(); }

  Chain chain;
  std::string_view tail;
  Encoding encoding;  // If the bytes are compressed already.
};

// One key's place in the store, seen under its shard's lock. It holds a live item or none; an
// expired item is removed on sight. Views and references last until the next change.
class Entry {
 public:
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

  [[nodiscard]] bool found() const { return item_ != nullptr; }
  // If so, the key may have an item though none is found. Only store() and erase() can do without
  // it: for the rest, make a Fetch and start again.
  [[nodiscard]] bool may_be_elsewhere() const {
    return !found() && shard_.tier() != nullptr && shard_.tier()->may_hold(key_.text, now_);
  }
  // For an item that stays elsewhere: `header` has its fields and key after it, but no value. It
  // can be described, counted as read, replaced or erased, and no more.
  void use_stand_in(Item& header) { item_ = &header; }
  [[nodiscard]] bool has_stand_in() const { return found() && !slot_; }
  // For an item that comes back from elsewhere, as it was. Returns false if there is no room.
  [[nodiscard]] bool bring_back(Item header, std::uint32_t flags, Value&& value,
                                std::optional<Placement> place = std::nullopt);
  [[nodiscard]] bool was_expired() const { return was_expired_; }

  // Stores a new item or replaces the present one, with a fresh CAS and no marks. Returns false,
  // and changes nothing, if the store is full and may not evict. Only under Engine::write().
  // The policy places the item, unless it is new and `place` is given.
  [[nodiscard]] bool store(Value&& value, std::uint32_t flags, Expiry expiry,
                           std::optional<Placement> place = std::nullopt);

  // Like store(), for a found item that stays the same one in the statistics.
  [[nodiscard]] bool revise(Value&& value);

  // Stores a large value in another form, if the item still has it in the old one and there is
  // room. To clients and the policy, nothing has happened.
  void recode(const DetachedValue& old, Value&& value);

  // For a read that did not find it.
  void count_miss() { shard_.policy.note_miss(key_); }

  void erase();

  // The rest need found().

  [[nodiscard]] ItemView item() const { return {shard_.log, *item_}; }

  // It stays in RAM if there is no lower tier, or that cannot take it now.
  void move_to_tier();

  // False if that is not certain.
  [[nodiscard]] bool is_in_ram_since(Stamp stamp) const {
    return shard_.pool()[page_of(slot_.item())].written_at < stamp;
  }

  void count_read() {
    count_read_for_policy();
    count_first_read_in_ram();
  }
  // It leaves nothing that a client could see.
  void count_read_for_policy() { shard_.policy.note_read(resident()); }
  // For the read that an item was fetched for, which is no sign that it will be read again.
  void count_first_read_in_ram() {
    if (!item_->fetched) mark_fetched();
    if (item_->accessed_at < now_.tick) item_->set_accessed_at(now_.tick);
  }
  void set_expiry(Expiry expiry) {
    shard_.forget_copy_in_tier(key_.text);
    item_->expiry = expiry;
    shard_.log.schedule_sweep(slot_.item(), now_);
    shard_.policy.note_touch(resident());
  }
  void set_cas(std::uint64_t cas) {
    shard_.forget_copy_in_tier(key_.text);
    item_->cas = cas;
  }
  void renew_cas() { set_cas(shard_.next_cas()); }
  void set_marks(Marks marks) {
    shard_.forget_copy_in_tier(key_.text);
    item_->fetched = marks.fetched;
    item_->stale = marks.stale;
    item_->claimed = marks.claimed;
  }

 private:
  friend class Engine;

  Entry(Shard& shard, const Key& key, Now now)
      : shard_{shard}, key_{key}, now_{now}, slot_{shard.find(key)} {
    if (!slot_) return;
    item_ = &shard.log[slot_.item()];
    if (item().expiry().has_passed(now)) remove_expired();
  }

  [[nodiscard]] Resident resident() const {
    return shard_.resident(key_.hash, *item_, key_.tenant);
  }
  [[nodiscard]] Placer placer() const { return shard_.policy.placer(key_.tenant); }
  void mark_fetched() {
    item_->fetched = true;
    if (has_stand_in()) shard_.tier()->note_fetched(key_.text);
  }
  void remove_expired();
  void forget_copy_in_tier();
  [[nodiscard]] bool fits_in_place(const Item& header) const;
  using Fields = Item::Fields;
  [[nodiscard]] bool add(Item& header, Value& value, const Fields& fields,
                         std::optional<Placement> place);
  [[nodiscard]] bool replace(Item& header, Value& value, const Fields& fields);
  [[nodiscard]] bool append(Item& header, Value& value, const Fields& fields, Placement place);

  Shard& shard_;
  const Key& key_;
  const Now now_;
  Slot slot_;
  Item* item_ = nullptr;
  bool was_expired_ = false;
  bool changed_shard_ = false;  // Whether it gained or lost an item.
};

}  // namespace cuckood::store
