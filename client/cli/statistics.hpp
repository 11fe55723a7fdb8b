// A server's `stats`, made readable.
#pragma once

#include <boost/json/value.hpp>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace cuckood::cli {

using Statistics = std::map<std::string, std::string>;

// Nothing if the server does not report it, or not as a sensible number.
std::optional<double> figure(const Statistics& statistics, const std::string& name);

// A line for each and a column for each server, with sizes and times also in larger units.
using NamedStatistics = std::pair<std::string, Statistics>;
std::string statistics_table(const std::vector<NamedStatistics>& servers, bool has_headings);

// One object, in which numbers are numbers.
boost::json::value statistics_json(const Statistics& statistics);
boost::json::value json_figure(const std::string& name, const std::string& text);

}  // namespace cuckood::cli
