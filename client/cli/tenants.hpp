#pragma once

#include <boost/json/value.hpp>

#include "client/cli/statistics.hpp"

namespace cuckood::cli {

// For the reply to `stats tenants`.
std::string tenants_text(const Statistics& figures);
boost::json::value tenants_json(const Statistics& figures);

}  // namespace cuckood::cli
