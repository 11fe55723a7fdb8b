#include "client/cli/statistics.hpp"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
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

boost::json::value to_json(const std::string& name, const std::string& text) {
  if (!name.ends_with("version")) {
    if (const auto count = to_number<std::uint64_t>(text)) return *count;
    if (const auto negative = to_number<std::int64_t>(text)) return *negative;
    if (const auto real = to_number<double>(text); real && std::isfinite(*real)) return *real;
  }
  return boost::json::value(escape(text));
}

}  // namespace

std::optional<double> figure(const Statistics& statistics, const std::string& name) {
  const auto found = statistics.find(name);
  const auto number = found == statistics.end() ? std::nullopt : to_number<double>(found->second);
  return number >= 0 && number <= 0x1p64 ? number : std::nullopt;
}

std::string server_title(const Statistics& statistics) {
  if (statistics.contains("cuckood_version")) {
    return "cuckood " + escape(statistics.at("cuckood_version"));
  }
  return statistics.contains("version") ? "version " + escape(statistics.at("version")) : "server";
}

std::string statistics_table(const Statistics& statistics) {
  client::Table table;
  for (const auto& [name, text] : statistics) {
    table.push_back({escape(name), escape(text) + in_larger_units(statistics, name)});
  }
  return client::format_table(table, 2);
}

std::string statistics_json(const Statistics& statistics) {
  boost::json::object object;
  for (const auto& [name, text] : statistics) object[escape(name)] = to_json(name, text);
  return boost::json::serialize(object) + '\n';
}

}  // namespace cuckood::cli
