#pragma once

#include <string>

#include "store/item/item_log.hpp"

namespace cuckood::store {

// Bytes of a value that stay readable with no lock, even once their item has gone.
using SharedBytes = Chain;

struct Marks {
  bool fetched = false;  // Read since it was stored.
  bool stale = false;
  bool claimed = false;  // A client has been told to recompute it.
};

// A stored item, whatever its layout. Valid while its shard is locked and it is not replaced.
class ItemView {
 public:
  ItemView(const ItemLog& log, ItemRef ref) : log_{log}, ref_{ref}, item_{log[ref]} {}

  [[nodiscard]] std::string_view key() const { return item_.key(); }
  [[nodiscard]] std::uint32_t flags() const { return item_.flags(); }
  [[nodiscard]] std::uint64_t cas() const { return item_.cas; }
  [[nodiscard]] Expiry expiry() const { return item_.expiry; }
  [[nodiscard]] Tick accessed_at() const { return item_.accessed_at; }
  [[nodiscard]] unsigned recent_reads() const { return item_.frequency; }
  [[nodiscard]] Marks marks() const { return {item_.fetched, item_.stale, item_.claimed}; }
  [[nodiscard]] std::size_t value_size() const { return log_.value_size(item_); }
  [[nodiscard]] std::size_t total_size() const { return item_.tail_offset() + value_size(); }

  // The value is the bytes that this returns, and then those that it copies to `out`, which it
  // advances by less than kPageBytes.
  [[nodiscard]] SharedBytes read_value(char*& out) const {
    const Tail tail = log_.tail(ref_);
    out += tail.first.copy(out, tail.first.size());
    out += tail.second.copy(out, tail.second.size());
    return log_.share_chain(item_);
  }
  // Calls visit(std::string_view) with each piece of the value in order.
  template <class Visit>
  void for_each_piece(Visit visit) const {
    log_.share_chain(item_).for_each_piece(
        [&](std::string_view page) { return visit(page), true; });
    visit(log_.tail(ref_).first);
    visit(log_.tail(ref_).second);
  }
  [[nodiscard]] std::string value() const {
    std::string whole;
    for_each_piece([&](std::string_view piece) { whole += piece; });
    return whole;
  }

 private:
  const ItemLog& log_;
  const ItemRef ref_;
  const Item& item_;
};

}  // namespace cuckood::store
