#include "store/item/item_view.hpp"

namespace cuckood::store {

std::string ItemView::value() const { return DetachedValue{*this}.whole(log_.dictionaries()); }

std::string DetachedValue::whole(const Dictionaries& dictionaries) const {
  std::string value;
  for_each_piece(dictionaries, [&](std::string_view piece) { value += piece; });
  return value;
}

DetachedValue::DetachedValue(ItemView item)
    : size{item.value_size()},
      is_in_blocks{item.is_slow_to_read()},
      tail((is_in_blocks ? item.stored_size() : size) % kPageBytes, '\0') {
  char* out = tail.data();
  chain = is_in_blocks ? item.read_stored(out) : item.read_value(out);
}

}  // namespace cuckood::store
