#pragma once

#include <deque>
#include <string>

#include "client/cli/statistics.hpp"
#include "client/terminal/units.hpp"

namespace cuckood::cli {

// Turns successive readings of `stats` into the screens of `top`, which fit 80 by 24.
class Dashboard {
 public:
  // `address` is already escaped.
  explicit Dashboard(std::string address) : address_{std::move(address)} {}

  // `time` is when the reading was taken, on any steady clock.
  std::string next_screen(Statistics reading, client::Nanos time);
  // The same in one row of a table, for a screen with several servers.
  std::vector<std::string> next_row(Statistics reading, client::Nanos time);
  static std::vector<std::string> row_headings();

 private:
  void take(Statistics reading, client::Nanos time);
  [[nodiscard]] std::optional<double> rate(std::initializer_list<const char*> names) const;
  [[nodiscard]] std::optional<double> hit_ratio() const;
  [[nodiscard]] std::string curve() const;
  [[nodiscard]] std::string prefixes() const;
  [[nodiscard]] std::optional<double> growth(std::initializer_list<const char*> names) const;
  [[nodiscard]] std::string traffic();
  [[nodiscard]] std::string gauges() const;
  [[nodiscard]] std::string totals() const;
  [[nodiscard]] std::string leading_keys(std::string_view label, std::string_view measure,
                                         std::string (*format)(double)) const;

  std::string address_;
  Statistics previous_;
  Statistics current_;
  client::Nanos read_at_{0};
  double seconds_between_ = 0;
  std::map<std::string, std::deque<double>> histories_;
};

}  // namespace cuckood::cli
