#include "client/cli/statistics.hpp"

#include <cmath>

#include "client/library/text.hpp"
#include "client/terminal/table.hpp"
#include "client/terminal/units.hpp"

namespace cuckood::cli {
namespace {

using client::escape;
using client::to_number;

std::string in_larger_units(const Statistics& statistics, const std::string& name) {
  const double number = figure(statistics, name).value_or(0);
  if (name.find("bytes") != std::string::npos && number >= 1024) {
    return " (" + client::format_bytes(number) + ")";
  }
  const bool is_duration = name == "uptime" || name.ends_with("evicted_time");
  if (is_duration && number >= 60) return " (" + client::format_seconds(number) + ")";
  return "";
}

}  // namespace

boost::json::value json_figure(const std::string& name, const std::string& text) {
  if (!name.ends_with("version")) {
    if (const auto count = to_number<std::uint64_t>(text)) return *count;
    if (const auto negative = to_number<std::int64_t>(text)) return *negative;
    if (const auto real = to_number<double>(text); real && std::isfinite(*real)) return *real;
  }
  return boost::json::value(escape(text));
}

std::optional<double> figure(const Statistics& statistics, const std::string& name) {
  const auto found = statistics.find(name);
  const auto number = found == statistics.end() ? std::nullopt : to_number<double>(found->second);
  return number >= 0 && number <= 0x1p64 ? number : std::nullopt;
}

std::string statistics_table(const std::vector<NamedStatistics>& servers, bool has_headings) {
  std::map<std::string, std::vector<std::string>> rows;
  std::vector<std::string> headings{""};
  for (const auto& [address, statistics] : servers) {
    for (const auto& [name, text] : statistics) {
      auto& row = rows.try_emplace(name, servers.size() + 1, "-").first->second;
      row.front() = escape(name);
      row[headings.size()] = escape(text) + in_larger_units(statistics, name);
    }
    headings.push_back(address);
  }
  client::Table table;
  if (has_headings) table.push_back(headings);
  for (const auto& [name, row] : rows) table.push_back(row);
  return client::format_table(table, headings.size());
}

boost::json::value statistics_json(const Statistics& statistics) {
  boost::json::object object;
  for (const auto& [name, text] : statistics) object[escape(name)] = json_figure(name, text);
  return object;
}

}  // namespace cuckood::cli
