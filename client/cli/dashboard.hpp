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

 private:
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
