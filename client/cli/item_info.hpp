// What `info` says about an item.
#pragma once

#include <string>
#include <vector>

#include "client/library/connection.hpp"

namespace cuckood::cli {

struct ItemInfo {
  // From the replies to `me` and to `mg` with the flags s, f and t.
  ItemInfo(std::string item_key, std::string_view me_line, std::string_view mg_line);

  std::string key;
  std::int64_t value_bytes;
  std::int64_t total_bytes;
  std::int64_t flags;
  std::int64_t seconds_left;  // Negative for never.
  std::int64_t idle_seconds;
  std::int64_t slab_class;
  bool was_read;
  std::string held;  // "disk" or "compressed", or empty for plain memory.
};

// memcached does not say which items are in extstore, so this works it out and sets `held`. No
// other request may be waiting for its reply. Throws client::Failure.
void find_those_in_extstore(std::vector<ItemInfo>& items, client::detail::Connection& server);

std::string info_text(const ItemInfo& item);
std::string info_json(const ItemInfo& item);

}  // namespace cuckood::cli
