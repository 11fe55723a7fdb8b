#include "client/bench/plot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace cuckood::bench {
namespace {

constexpr double kWidth = 860;
constexpr double kLeft = 84;
constexpr double kRight = kWidth - 40;
constexpr double kTop = 14;
constexpr double kBottom = 300;
constexpr double kLegendTop = kBottom + 68;
constexpr double kLegendRowHeight = 20;

// Okabe and Ito's palette, which stays distinct for colour-blind readers.
constexpr std::array kColours = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                 "#e69f00", "#56b4e9", "#8c6d31", "#555555"};

// The least of 1, 2, 5, 10, 20 and so on that is not below `value`.
double round_up(double value) {
  const double decade = std::pow(10, std::floor(std::log10(value)));
  for (const double multiple : {1, 2, 5}) {
    if (multiple * decade >= value * 0.999) return multiple * decade;
  }
  return 10 * decade;
}

// Ticks that enclose the data, and where a value falls between two pixels.
class Scale {
 public:
  Scale(const Axis& axis, const std::vector<Series>& all_series, double Series::Point::* coordinate,
        double first_pixel, double last_pixel)
      : logarithmic_{axis.logarithmic}, first_pixel_{first_pixel}, last_pixel_{last_pixel} {
    double least = HUGE_VAL;
    double most = axis.reach;
    for (const Series& series : all_series) {
      for (const Series::Point& point : series.points) {
        least = std::min(least, point.*coordinate);
        most = std::max(most, point.*coordinate);
      }
    }
    if (most <= 0) least = most = 1;
    if (logarithmic_) {
      const bool by_decade = most / least > 1000;
      ticks_ = {by_decade ? std::pow(10, std::floor(std::log10(least))) : round_up(least / 2.5)};
      while (ticks_.size() < 2 || ticks_.back() < most) {
        ticks_.push_back(by_decade ? ticks_.back() * 10 : round_up(ticks_.back() * 1.5));
      }
    } else {
      const double step = axis.step.value_or(round_up(most / 8));
      ticks_ = {0};
      while (ticks_.back() < most * 0.999) ticks_.push_back(ticks_.back() + step);
    }
  }

  [[nodiscard]] const std::vector<double>& ticks() const { return ticks_; }

  [[nodiscard]] double pixel(double value) const {
    const double share =
        logarithmic_ ? std::log(value / ticks_.front()) / std::log(ticks_.back() / ticks_.front())
                     : value / ticks_.back();
    return first_pixel_ + share * (last_pixel_ - first_pixel_);
  }

 private:
  bool logarithmic_;
  double first_pixel_;
  double last_pixel_;
  std::vector<double> ticks_;
};

std::string text_at(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}'>{}</text>\n", x, y, anchor,
                     escape_markup(text));
}

std::string grid_line(double x1, double y1, double x2, double y2) {
  return fmt::format("<path d='M{:.1f} {:.1f}L{:.1f} {:.1f}' stroke='#e4e7eb'/>\n", x1, y1, x2, y2);
}

const char* colour_of(const Series& series) { return kColours[series.colour % kColours.size()]; }

std::string line_through(const std::string& pixels, const Series& series) {
  return fmt::format(
      "<polyline points='{}' fill='none' stroke='{}' stroke-width='{}' "
      "stroke-linejoin='round'{}/>\n",
      pixels, colour_of(series), series.dashed ? 1.3 : 2,
      series.dashed ? " stroke-dasharray='4 3'" : "");
}

}  // namespace

std::string line_plot(const Axis& x, const Axis& y, const std::vector<Series>& all_series,
                      const std::vector<Band>& bands) {
  const Scale across{x, all_series, &Series::Point::x, kLeft, kRight};
  const Scale up{y, all_series, &Series::Point::y, kBottom, kTop};
  std::string body;
  for (const Band& band : bands) {
    const double left = std::clamp(across.pixel(band.from), kLeft, kRight);
    const double width = std::max(std::min(across.pixel(band.to), kRight) - left, 2.0);
    body += fmt::format(
        "<rect x='{:.1f}' y='{}' width='{:.1f}' height='{}' fill='#c62828' fill-opacity='.13'>"
        "<title>{}</title></rect>\n",
        left, kTop, width, kBottom - kTop, escape_markup(band.label));
    if (width > 36) body += text_at(left + width / 2, (kTop + kBottom) / 2, "middle", "down");
  }
  for (const double tick : across.ticks()) {
    body += grid_line(across.pixel(tick), kTop, across.pixel(tick), kBottom);
    body += text_at(across.pixel(tick), kBottom + 19, "middle", x.label(tick));
  }
  for (const double tick : up.ticks()) {
    body += grid_line(kLeft, up.pixel(tick), kRight, up.pixel(tick));
    body += text_at(kLeft - 8, up.pixel(tick) + 4, "end", y.label(tick));
  }
  body += text_at((kLeft + kRight) / 2, kBottom + 41, "middle", x.title);
  body += "<g transform='rotate(-90)'>" + text_at(-(kTop + kBottom) / 2, 16, "middle", y.title) +
          "</g>\n";

  double legend_x = kLeft;
  double legend_y = kLegendTop;
  for (const Series& series : all_series) {
    std::string pixels;
    double last_x = 0;
    for (const auto& [x_value, y_value] : series.points) {
      if (x_value - std::exchange(last_x, x_value) > series.longest_step)
        body += line_through(std::exchange(pixels, {}), series);
      pixels += fmt::format("{:.1f},{:.1f} ", across.pixel(x_value), up.pixel(y_value));
      if (!series.dotted_points && series.points.size() > 1) continue;
      body += fmt::format(
          "<circle cx='{:.1f}' cy='{:.1f}' r='3.5' fill='{}'><title>{}: {}</title></circle>\n",
          across.pixel(x_value), up.pixel(y_value), colour_of(series),
          escape_markup(x.label(x_value)), escape_markup(y.label(y_value)));
    }
    body += line_through(pixels, series);

    const double entry_width = 52 + 8 * static_cast<double>(series.name.size());
    if (legend_x > kLeft && legend_x + entry_width > kWidth) {
      legend_x = kLeft;
      legend_y += kLegendRowHeight;
    }
    body +=
        line_through(fmt::format("{0},{2} {1},{2}", legend_x, legend_x + 22, legend_y - 4), series);
    body += text_at(legend_x + 28, legend_y, "start", series.name);
    legend_x += entry_width;
  }
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {} {}' role='img' aria-label='{}' "
      "font-family='system-ui, sans-serif' font-size='13' fill='#3d4752'>\n"
      "<rect width='100%' height='100%' fill='#fff'/>\n{}</svg>\n",
      kWidth, legend_y + 14, escape_markup(y.title + " by " + x.title), body);
}

std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    if (std::string_view{"<>&'\""}.find(character) == std::string_view::npos) {
      escaped += character;
    } else {
      escaped += fmt::format("&#{};", static_cast<int>(character));
    }
  }
  return escaped;
}

}  // namespace cuckood::bench
