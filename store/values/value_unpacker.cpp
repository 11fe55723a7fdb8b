#include "store/values/value_unpacker.hpp"

namespace cuckood::store {

ValueUnpacker::ValueUnpacker(Engine& engine, const Key& key, Now now)
    : engine_{engine}, key_{key}, plain_{engine} {
  engine.access(key, now, [&](const Entry& entry) {
    if (entry.found() && entry.item().is_slow_to_read()) value_ = DetachedValue{entry.item()};
  });
  if (value_.is_in_blocks)
    blocks_.emplace(engine.shared().dictionaries, value_.chain, value_.tail, value_.size);
}

bool ValueUnpacker::step(Now now) {
  if (!blocks_) return false;
  if (blocks_->done()) {
    engine_.access(key_, now, [&](Entry& entry) { entry.recode(value_, plain_.take_value()); });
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
