#include "store/large_value_expander.hpp"

namespace cuckood::store {

LargeValueExpander::LargeValueExpander(Store& store, const Key& key, Now now)
    : store_{store}, key_{key}, plain_{store} {
  store.access(key, now, [&](const Entry& entry) {
    if (entry.found() && entry.item().is_in_blocks()) value_ = DetachedValue{entry.item()};
  });
  if (value_.is_in_blocks)
    blocks_.emplace(store.dictionaries(), value_.chain, value_.tail, value_.size);
}

bool LargeValueExpander::step(Now now) {
  if (!blocks_) return false;
  if (blocks_->done()) {
    store_.access(key_, now, [&](Entry& entry) { entry.recode(value_, plain_.take_value()); });
  } else {
    std::array<char, kPageBytes> block;
    if (plain_.try_append({block.data(), blocks_->expand_next(block.data())})) return true;
  }
  blocks_.reset();
  value_ = {};
  plain_.clear();
  return false;
}

}  // namespace cuckood::store
