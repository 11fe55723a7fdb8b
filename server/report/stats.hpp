#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "server/service/service.hpp"

namespace cuckood::server {

struct Decimal {
  double number;
  int places;
};

// Tools cut a value at its first space, and take a colon in a name for a class number.
struct Stat {
  std::string name;  // Empty if it is only a metric.
  std::variant<std::uint64_t, Decimal, std::string> value;
  store::Metric metric;
  std::string tenant;  // A further label of the metric.

  [[nodiscard]] std::string value_text() const;
};

struct StatList : std::vector<Stat> {
  void add(std::string_view name, std::uint64_t value, store::Metric metric = {}) {
    push_back({std::string{name}, value, metric});
  }
  void add(std::string_view name, Decimal value, store::Metric metric = {}) {
    push_back({std::string{name}, value, metric});
  }
  void add(std::string_view name, std::string_view value) {
    push_back({std::string{name}, std::string{value}});
  }
  template <const auto& kTable>
  void add_all(const store::NamedCounts<kTable>& counts) {
    for (std::size_t row = 0; row < kTable.size(); ++row) {
      add(kTable[row].name, counts.numbers[row], kTable[row].metric);
    }
  }
};

inline constexpr std::array<std::string_view, store::CurveReading::kPercents.size()> kCurveLabels{
    R"(memory_percent="25")", R"(memory_percent="50")", R"(memory_percent="100")",
    R"(memory_percent="200")", R"(memory_percent="400")"};

// The reply to `stats` with that argument, or nothing if there is no such group.
[[nodiscard]] std::optional<StatList> stats_of_group(std::string_view group, Service& service,
                                                     const Rights& rights, store::Now now);
// Those of every group that have a metric.
[[nodiscard]] StatList stats_with_metrics(Service& service, store::Now now);

}  // namespace cuckood::server
