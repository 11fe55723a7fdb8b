#pragma once

#include <boost/json/value.hpp>

#include "client/library/client.hpp"

// What `curve`, `prefixes` and `clients` print.

namespace cuckood::cli {

struct SizedCurve {
  client::HitRatioCurve curve;
  double limit_bytes = 0;
};

std::string curve_text(const SizedCurve& sized);
boost::json::value curve_json(const SizedCurve& sized);

std::string prefixes_text(const client::PrefixReport& report);
boost::json::value prefixes_json(const client::PrefixReport& report);

std::string clients_text(std::vector<client::ConnectionInfo> clients);
boost::json::value clients_json(const std::vector<client::ConnectionInfo>& clients);

}  // namespace cuckood::cli
