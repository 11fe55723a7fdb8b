#include "client/cli/tenants.hpp"

#include <boost/json/object.hpp>
#include <map>

#include "client/library/text.hpp"
#include "client/terminal/table.hpp"
#include "client/terminal/units.hpp"

namespace cuckood::cli {
namespace {

std::map<std::string, Statistics> by_tenant(const Statistics& figures) {
  std::map<std::string, Statistics> tenants;
  for (const auto& [name, value] : figures) {
    const std::size_t colon = name.find(':');
    Statistics& own = tenants[client::escape(name.substr(0, colon))];
    own.insert(own.end(), {name.substr(colon + 1), value});
  }
  return tenants;
}

}  // namespace

std::string tenants_text(const Statistics& figures) {
  if (figures.empty()) return "There are no tenants that this user may see.\n";
  client::Table table{{"tenant", "items", "memory", "reserve", "reads", "hit ratio", "evictions",
                       "evicted after", "with twice the memory"}};
  for (const auto& [name, own] : by_tenant(figures)) {
    const auto number = [&own = own](const char* which) { return figure(own, which).value_or(0); };
    const double reads = number("get_hits") + number("get_misses");
    const double gain = number("hit_ratio_200") - number("hit_ratio_100");
    table.push_back(
        {name, client::format_count(number("curr_items")), client::format_bytes(number("bytes")),
         client::format_bytes(number("reserve_bytes")), client::format_count(reads),
         reads != 0 ? client::format_share(number("get_hits") / reads) : "-",
         client::format_count(number("evictions")),
         number("evictions") != 0 ? client::format_seconds(number("evicted_time")) : "-",
         figure(own, "hit_ratio_200") ? '+' + client::format_share(gain) + " hits" : "-"});
  }
  return client::format_table(table);
}

boost::json::value tenants_json(const Statistics& figures) {
  boost::json::object tenants;
  for (const auto& [name, own] : by_tenant(figures)) tenants[name] = statistics_json(own);
  return tenants;
}

}  // namespace cuckood::cli
