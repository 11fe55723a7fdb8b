#pragma once

#include <cassert>
#include <string>

#include "store/codec/blocks.hpp"
#include "store/item/item_log.hpp"

namespace cuckood::store {

// Bytes of a value that stay readable with no lock, even once their item has gone.
using SharedBytes = Chain;

struct Marks {
  bool fetched = false;  // Read since it was stored.
  bool stale = false;
  bool claimed = false;  // A client has been told to recompute it.
};

// What a listing says of an item.
struct ItemFacts {
  std::size_t value_size;
  std::size_t total_size;
  Expiry expiry;
  Tick accessed_at;
  std::uint64_t cas;
  std::uint32_t flags;
  bool fetched;
};

// A stored item, whatever its layout. Valid while its shard is locked and it is not replaced.
class ItemView {
 public:
  ItemView(const ItemLog& log, ItemRef ref) : log_{log}, item_{log[ref]} {}
  // If the item lies outside the log, its value cannot be read.
  ItemView(const ItemLog& log, const Item& item) : log_{log}, item_{item} {}

  [[nodiscard]] std::string_view key() const { return item_.key(); }
  [[nodiscard]] std::uint32_t flags() const { return item_.flags(); }
  [[nodiscard]] std::uint64_t cas() const { return item_.cas; }
  [[nodiscard]] Expiry expiry() const { return item_.expiry; }
  [[nodiscard]] Tick accessed_at() const { return item_.accessed_at; }
  [[nodiscard]] unsigned recent_reads() const { return item_.frequency; }
  [[nodiscard]] Queue queue() const { return log_.queue_of(log_.ref_of(item_)); }
  [[nodiscard]] bool is_rewritten() const { return item_.rewritten; }
  [[nodiscard]] Marks marks() const { return {item_.fetched, item_.stale, item_.claimed}; }
  [[nodiscard]] std::size_t value_size() const { return log_.value_size(item_); }
  [[nodiscard]] std::size_t total_size() const { return log_.plain_bytes(item_); }
  // Less than that if it is compressed.
  [[nodiscard]] std::size_t bytes_taken() const { return item_.tail_offset() + stored_size(); }
  [[nodiscard]] ItemFacts facts() const {
    return {value_size(), total_size(), expiry(), accessed_at(), cas(), flags(), item_.fetched};
  }

  // The value is the bytes that this returns, and then those that it writes to `out`, which it
  // advances by less than kPageBytes. Not for a value that is slow to read.
  [[nodiscard]] SharedBytes read_value(char*& out) const {
    if (!item_.is_compressed) return read_stored(out);
    assert(!is_slow_to_read());
    const std::span plain{out, encoding().plain_size()};
    log_.dictionaries().expand(tail(), encoding().dictionary(), plain);
    out += plain.size();
    return {};
  }
  // If so, it is not to be expanded under the lock. A ValueReader does that in steps.
  [[nodiscard]] bool is_slow_to_read() const { return encoding().is_in_blocks(); }
  [[nodiscard]] std::string value() const;

  // The value as it is stored, whether compressed or not.
  [[nodiscard]] Encoding encoding() const { return item_.encoding(); }
  [[nodiscard]] std::size_t stored_size() const { return log_.stored_size(item_); }
  [[nodiscard]] SharedBytes read_stored(char*& out) const {
    out = tail().copy_to(out);
    return log_.share_chain(item_);
  }
  // Calls visit(std::string_view) with each piece in order.
  template <class Visit>
  void for_each_stored_piece(Visit visit) const {
    log_.share_chain(item_).for_each_piece(
        [&](std::string_view page) { return visit(page), true; });
    visit(tail().first);
    visit(tail().second);
  }

 private:
  [[nodiscard]] Tail tail() const { return log_.tail(log_.ref_of(item_)); }

  const ItemLog& log_;
  const Item& item_;
};

// An item's value, in a form that needs no lock. It is as quick to take as a value under a page.
struct DetachedValue {
  DetachedValue() = default;
  explicit DetachedValue(ItemView item);

  // Calls visit(std::string_view) with each piece of the value in order.
  template <class Visit>
  void for_each_piece(const Dictionaries& dictionaries, Visit visit) const {
    if (is_in_blocks) return BlockExpander{dictionaries, chain, tail, size}.for_each_block(visit);
    chain.for_each_piece([&](std::string_view page) { return visit(page), true; });
    visit(tail);
  }
  [[nodiscard]] std::string whole(const Dictionaries& dictionaries) const;
  // Holding the chain keeps its id from being reused.
  [[nodiscard]] bool is_same_as(const DetachedValue& other) const {
    return chain.id() == other.chain.id() && tail == other.tail && size == other.size;
  }

  std::size_t size = 0;
  bool is_in_blocks = false;  // If so, these two hold it compressed.
  SharedBytes chain;
  std::string tail;
};

}  // namespace cuckood::store
