#include "store/value_joiner.hpp"

namespace cuckood::store {

std::size_t ValueJoiner::pages_needed(ItemView item, End end, std::size_t added_bytes) {
  const std::size_t size = item.value_size();
  const bool only_tail_changes =
      size % kPageBytes + added_bytes < kPageBytes && (end == End::kBack || size < kPageBytes);
  // The copy, and the two parts that it is made from. The old one may outlive its item.
  return only_tail_changes ? 0 : 2 * pages_for(size + added_bytes);
}

std::optional<Value> ValueJoiner::join(ItemView item) {
  std::string tail(item.value_size() % kPageBytes, '\0');
  char* out = tail.data();
  Chain chain = item.read_value(out);
  if (pages_needed(item, end_, added_.size()) == 0) {
    old_tail_ = std::move(tail);
    Value value{old_tail_.insert(end_ == End::kBack ? old_tail_.size() : 0, added_.tail_)};
    value.chain_ = std::move(chain);
    return value;
  }
  if (joined_.empty() || chain.id() != old_chain_.id() || tail != old_tail_) {
    old_chain_ = std::move(chain);
    old_tail_ = std::move(tail);
    if (item.value_size() + added_.size() > joined_.capacity()) return std::nullopt;
    copy();
  }
  return joined_.take_value();
}

bool ValueJoiner::prepare() {
  const bool is_first_time = joined_.capacity() == 0;
  if (!joined_.try_reserve(old_chain_.size() + old_tail_.size() + added_.size())) return false;
  is_first_time ? copy() : joined_.rewind();
  return true;
}

void ValueJoiner::copy() {
  const auto append = [&](const Chain& chain, std::string_view tail) {
    chain.for_each_piece([&](std::string_view page) { return joined_.append(page), true; });
    joined_.append(tail);
  };
  joined_.rewind();
  if (end_ == End::kFront) append(added_.chain_, added_.tail_);
  append(old_chain_, old_tail_);
  if (end_ == End::kBack) append(added_.chain_, added_.tail_);
}

}  // namespace cuckood::store
