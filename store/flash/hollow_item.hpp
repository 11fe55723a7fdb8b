#pragma once

#include <array>
#include <memory>

#include "store/engine/entry.hpp"
#include "store/flash/tier.hpp"

namespace cuckood::store {

// An item on disk, with all but its value's bytes. It is laid out as one in RAM whose value has
// been compressed to nothing, so that the same code can describe it.
//
// Deleting or listing large values needs it: each would otherwise be read whole, and push others
// out of RAM. Deleting values of 500 kB takes ten times as long without it.
class HollowItem {
 public:
  HollowItem(const FlashTier& tier, const FlashTier::Location& place, const RecordStart& record)
      : location{place} {
    const Item::Fields fields{.flags = record.head.flags,
                              .encoding = {record.head.value_size(), kNoDictionary}};
    std::construct_at(&item(), tier.header_of(place, record.head))->describe(fields, 0);
    item().write_fields(fields, record.key);
  }

  [[nodiscard]] Item& item() { return *reinterpret_cast<Item*>(bytes_.data()); }

  // Has the entry use it, and returns true, if it is still the key's.
  [[nodiscard]] bool stand_in(Entry& entry, std::string_view key, FlashTier& tier, Now now) {
    const bool is_current = item().key() == key && !Expiry{item().expiry}.has_passed(now) &&
                            tier.is_current(location, key);
    if (is_current) entry.use_stand_in(item());
    return is_current;
  }

  const FlashTier::Location location;

 private:
  std::array<char, sizeof(Item) + sizeof(Item::Fields) + kMaxKeyBytes> bytes_;
};

}  // namespace cuckood::store
