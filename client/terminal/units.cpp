#include "client/terminal/units.hpp"

#include <fmt/format.h>

#include <cmath>
#include <initializer_list>
#include <stdexcept>

#include "client/library/text.hpp"

namespace cuckood::client {
namespace {

struct Unit {
  std::string_view name;
  double size;
};
using Units = std::initializer_list<Unit>;

[[noreturn]] void refuse(std::string_view text, std::string_view expected) {
  throw std::invalid_argument{fmt::format("{} is not {}", quote(text), expected)};
}

// A comma counts only before three digits, so that "1,5" is refused rather than read as 15.
std::string without_separators(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = text.substr(at + 1);
    const bool groups = rest.substr(0, rest.find_first_not_of("0123456789")).size() == 3;
    const bool after_digits = !plain.empty() && plain != "0";
    if ((text[at] != ',' && text[at] != '_') || !groups || !after_digits) plain += text[at];
  }
  return plain;
}

double parse_quantity(std::string_view text, Units units, std::string_view expected) {
  const std::string plain = without_separators(lower_case(trim(text)));
  const char* const end = plain.data() + plain.size();
  double number = 0;
  const auto [stop, error] = std::from_chars(plain.data(), end, number);
  if (error == std::errc{} && std::isfinite(number) && number >= 0) {
    for (const Unit& unit : units) {
      if (trim({stop, end}) == unit.name) return number * unit.size;
    }
  }
  refuse(text, expected);
}

std::uint64_t whole_within(std::string_view text, double number, std::uint64_t least,
                           std::uint64_t most) {
  const double whole = std::round(number);
  const auto low = static_cast<double>(least);
  const auto high = static_cast<double>(most);
  if (std::abs(number - whole) > 1e-3 || whole < low || whole > high) {
    refuse(text,
           fmt::format("a whole number from {} to {}", format_count(low), format_count(high)));
  }
  return static_cast<std::uint64_t>(whole);
}

// Three significant digits, in the largest of `units` that the number fills.
std::string format_quantity(double number, Units units) {
  Unit chosen = *units.begin();
  for (const Unit& unit : units) {
    if (number >= unit.size * 0.9995) chosen = unit;
  }
  const double scaled = number / chosen.size;
  return scaled >= 100 ? fmt::format("{:.0f}{}", scaled, chosen.name)
                       : fmt::format("{:.3g}{}", scaled, chosen.name);
}

}  // namespace

std::uint64_t parse_count(std::string_view text, std::uint64_t least, std::uint64_t most) {
  const Units units = {{"", 1}, {"k", 1e3}, {"m", 1e6}, {"g", 1e9}};
  return whole_within(text, parse_quantity(text, units, "a count such as 500 or 10k"), least, most);
}

std::uint64_t parse_bytes(std::string_view text, std::uint64_t least, std::uint64_t most) {
  const Units units = {{"", 1},         {"b", 1},   {"k", 1e3},  {"kb", 1e3},
                       {"kib", 0x1p10}, {"m", 1e6}, {"mb", 1e6}, {"mib", 0x1p20}};
  return whole_within(text, parse_quantity(text, units, "a size such as 100 or 4kB"), least, most);
}

std::uint32_t parse_megabytes(std::string_view text) {
  const Units units = {{"", 1},         {"m", 1},      {"mb", 1},      {"mi", 1},
                       {"mib", 1},      {"g", 0x1p10}, {"gb", 0x1p10}, {"gi", 0x1p10},
                       {"gib", 0x1p10}, {"t", 0x1p20}, {"tb", 0x1p20}, {"tib", 0x1p20}};
  return static_cast<std::uint32_t>(
      whole_within(text, parse_quantity(text, units, "a size such as 512m or 2g"), 1, 64 << 20));
}

Nanos parse_time(std::string_view text, Nanos least, Nanos most) {
  const Units units = {{"ns", 1},   {"us", 1e3},   {"µs", 1e3},   {"μs", 1e3},
                       {"ms", 1e6}, {"", 1e9},     {"s", 1e9},    {"sec", 1e9},
                       {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9}};
  const double nanos = parse_quantity(text, units, "a time such as 500ms, 10s or 2m");
  if (nanos < static_cast<double>(least.count()) || nanos > static_cast<double>(most.count())) {
    refuse(text, fmt::format("from {} to {}", format_time(least), format_time(most)));
  }
  return Nanos{std::llround(nanos)};
}

std::chrono::seconds parse_ttl(std::string_view text) {
  const Nanos time = parse_time(text, {}, std::chrono::days{3650});
  const auto seconds = duration_cast<std::chrono::seconds>(time);
  if (seconds != time) refuse(text, "a whole number of seconds");
  return seconds;
}

double parse_share(std::string_view text) {
  constexpr std::string_view kExpected = "a share such as 10% or 0.1";
  const double share = parse_quantity(text, {{"", 1}, {"%", 0.01}}, kExpected);
  if (share > 1) refuse(text, kExpected);
  return share;
}

std::string format_count(double count) {
  std::string digits = fmt::format("{:.0f}", count);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

std::string format_short(double count) {
  return format_quantity(count, {{"", 1}, {"k", 1e3}, {"M", 1e6}, {"G", 1e9}});
}

std::string format_bytes(double bytes) {
  return format_quantity(
      bytes, {{" B", 1}, {" KiB", 0x1p10}, {" MiB", 0x1p20}, {" GiB", 0x1p30}, {" TiB", 0x1p40}});
}

std::string format_time(Nanos time) { return format_seconds(to_seconds(time)); }

std::string format_seconds(double seconds) {
  const Units units = {{" ns", 1e-9}, {" µs", 1e-6}, {" ms", 1e-3}, {" s", 1},
                       {" min", 60},  {" h", 3600},  {" d", 86400}};
  return seconds == 0 ? "0 s" : format_quantity(seconds, units);
}

std::string format_share(double share) { return fmt::format("{:.1f}%", share * 100); }

}  // namespace cuckood::client
