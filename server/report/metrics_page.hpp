#pragma once

#include <cstdint>
#include <string>

#include "server/service/service.hpp"

namespace cuckood::server {

// The statistics and the service times, in Prometheus's text format. For one thread.
class MetricsPage {
 public:
  static constexpr std::string_view kContentType = "text/plain; version=0.0.4; charset=utf-8";

  explicit MetricsPage(Service& service) : service_{service} {}

  [[nodiscard]] std::string render();

 private:
  [[nodiscard]] std::int64_t count_plain_sets();

  Service& service_;
  std::uint64_t resets_seen_ = 0;
  std::int64_t most_plain_sets_ = 0;
};

}  // namespace cuckood::server
