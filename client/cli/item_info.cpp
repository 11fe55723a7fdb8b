#include "client/cli/item_info.hpp"

#include <fmt/format.h>

#include "client/cli/commands.hpp"
#include "client/cli/meta.hpp"
#include "client/cli/statistics.hpp"
#include "client/terminal/json.hpp"
#include "client/terminal/table.hpp"

namespace cuckood::cli {

ItemInfo::ItemInfo(std::string item_key, std::string_view me_line, std::string_view mg_line)
    : key{std::move(item_key)},
      value_bytes{number_in<std::int64_t>(mg_line, "s")},
      total_bytes{number_in<std::int64_t>(me_fields(me_line), "size=")},
      flags{number_in<std::int64_t>(mg_line, "f")},
      // The `me` of memcached 1.6.18 gives this the wrong sign.
      seconds_left{number_in<std::int64_t>(mg_line, "t")},
      idle_seconds{number_in<std::int64_t>(me_fields(me_line), "la=")},
      slab_class{number_in<std::int64_t>(me_fields(me_line), "cls=")},
      was_read{client::field_of(me_fields(me_line), "fetch=") == "yes"},
      held{client::escape(client::field_of(me_fields(me_line), "held="))} {}

void find_those_in_extstore(std::vector<ItemInfo>& items, client::detail::Connection& server) {
  if (items.empty()) return;
  const Statistics figures = server.stats("");
  if (figures.contains("cuckood_version") || !figures.contains("extstore_limit_maxbytes")) return;
  const auto largest_chunk = figure(server.stats("settings"), "slab_chunk_max");
  const Statistics slabs = server.stats("slabs");
  for (ItemInfo& item : items) {
    // Only its header is left in memory, in a chunk that the item would not fit in. An item that is
    // larger than the largest chunk has several of those.
    const auto chunk = figure(slabs, fmt::format("{}:chunk_size", item.slab_class));
    if (chunk && chunk < largest_chunk && chunk < static_cast<double>(item.total_bytes))
      item.held = "disk";
  }
}

std::string info_text(const ItemInfo& item) {
  const auto time = [](std::int64_t seconds) {
    return client::format_seconds(static_cast<double>(seconds));
  };
  return client::format_table(
      {{"key", listed_form(item.key)},
       {"size",
        fmt::format("{} bytes, {} with its key and header", item.value_bytes, item.total_bytes)},
       {"flags", std::to_string(item.flags)},
       {"expires", item.seconds_left < 0 ? "never" : "in " + time(item.seconds_left)},
       {"last access", time(item.idle_seconds) + " ago" + (item.was_read ? "" : "; never read")},
       {"held", item.held == "disk" ? "on disk"
                : item.held.empty() ? "in memory"
                                    : "in memory, " + item.held}},
      2);
}

std::string info_json(const ItemInfo& item) {
  return client::json_line(
      {{"key", client::escape(item.key)},
       {"value_bytes", item.value_bytes},
       {"total_bytes", item.total_bytes},
       {"flags", item.flags},
       {"ttl_seconds", item.seconds_left < 0 ? boost::json::value() : item.seconds_left},
       {"idle_seconds", item.idle_seconds},
       {"was_read", item.was_read},
       {"held", item.held.empty() ? "memory" : item.held}});
}

}  // namespace cuckood::cli
