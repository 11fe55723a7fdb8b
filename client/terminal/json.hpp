#pragma once

#include <boost/json/value.hpp>
#include <string>

namespace cuckood::client {

// One line. Boost would write 159 as 1.59E2, which people and shell scripts cannot read.
std::string json_line(const boost::json::value& value);

}  // namespace cuckood::client
