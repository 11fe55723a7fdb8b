#include "store/values/value_joiner.hpp"

namespace cuckood::store {

std::size_t ValueJoiner::pages_needed(ItemView item, End end, std::size_t added_bytes) {
  const std::size_t size = item.value_size();
  const bool only_tail_changes = !item.is_slow_to_read() &&
                                 size % kPageBytes + added_bytes < kPageBytes &&
                                 (end == End::kBack || size < kPageBytes);
  // The copy, and the two parts that it is made from. The old one may outlive its item.
  return only_tail_changes ? 0 : 2 * pages_for(size + added_bytes);
}

std::optional<Value> ValueJoiner::join(ItemView item) {
  DetachedValue present{item};
  if (pages_needed(item, end_, added_.size()) == 0) {
    old_ = std::move(present);
    Value value{old_.tail.insert(end_ == End::kBack ? old_.tail.size() : 0, added_.tail)};
    value.chain = std::move(old_.chain);
    return value;
  }
  if (joined_.empty() || !present.is_same_as(old_)) {
    old_ = std::move(present);
    if (item.value_size() + added_.size() > joined_.capacity()) return std::nullopt;
    copy();
  }
  return joined_.take_value();
}

bool ValueJoiner::prepare() {
  const bool is_first_time = joined_.capacity() == 0;
  if (!joined_.try_reserve(old_.size + added_.size())) return false;
  is_first_time ? copy() : joined_.rewind();
  return true;
}

void ValueJoiner::copy() {
  const auto append = [&](std::string_view piece) { return joined_.append(piece), true; };
  const auto append_added = [&] {
    added_.chain.for_each_piece(append);
    append(added_.tail);
  };
  joined_.rewind();
  if (end_ == End::kFront) append_added();
  old_.for_each_piece(dictionaries_, [&](std::string_view piece) { append(piece); });
  if (end_ == End::kBack) append_added();
}

}  // namespace cuckood::store
