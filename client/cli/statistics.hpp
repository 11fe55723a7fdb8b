// A server's `stats`, made readable.
#pragma once

#include <map>
#include <optional>
#include <string>

namespace cuckood::cli {

using Statistics = std::map<std::string, std::string>;

// Nothing if the server does not report it, or not as a sensible number.
std::optional<double> figure(const Statistics& statistics, const std::string& name);

// Such as "cuckood 0.1.0".
std::string server_title(const Statistics& statistics);

// A line for each, with sizes and times also in larger units.
std::string statistics_table(const Statistics& statistics);

// One object, in which numbers are numbers.
std::string statistics_json(const Statistics& statistics);

}  // namespace cuckood::cli
