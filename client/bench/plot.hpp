#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuckood::bench {

struct Axis {
  std::string title;
  std::string (*label)(double value);
  // A logarithmic axis takes only positive values; any other starts at zero.
  bool logarithmic = false;
  std::optional<double> step;  // Between ticks, if a round one will not do.
  double reach = 0;            // It goes at least this far, whatever the points.
};

struct Series {
  struct Point {
    double x;
    double y;
  };

  std::string name;
  std::size_t colour = 0;
  bool dashed = false;
  bool dotted_points = false;
  std::vector<Point> points;
  double longest_step =
      HUGE_VAL;  // Along the x axis. The line is broken where points lie further apart.
};

// A shaded stretch of the x axis.
struct Band {
  double from;
  double to;
  std::string label;
};

// A line chart with a legend, as a self-contained SVG element.
std::string line_plot(const Axis& x, const Axis& y, const std::vector<Series>& all_series,
                      const std::vector<Band>& bands = {});

// Makes `text` safe inside an HTML or SVG element or attribute.
std::string escape_markup(std::string_view text);

}  // namespace cuckood::bench
