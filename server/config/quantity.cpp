#include "server/config/quantity.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstdlib>
#include <map>

#include "server/config/values.hpp"

namespace cuckood::server {
namespace {

constexpr std::string_view kSizeLetters = "kmgt";

bool is_size(Measure measure) {
  return measure == Measure::kBytes || measure == Measure::kMebibytes;
}

struct Units {
  std::map<std::string, double> factors;  // The empty name is for a bare number.
  std::string_view advice;
};

Units units_of(Measure measure) {
  // Not m: to Kubernetes, a CPU limit of 500m is a half.
  if (measure == Measure::kCount)
    return {{{"", 1}, {"k", 1000}, {"ki", 1024}}, "only k or ki may follow the number"};
  if (measure == Measure::kSeconds) {
    return {{{"", 1}, {"ms", 0.001}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86'400}},
            "only ms, s, m, h or d may follow the number"};
  }
  if (!is_size(measure)) return {{{"", 1}}, "nothing may follow the number"};
  Units units{{{"", measure == Measure::kBytes ? 1 : 1 << 20}, {"b", 1}},
              "only k, m, g or t may follow the number"};
  for (double factor = 1; const char letter : kSizeLetters) {
    factor *= 1024;
    for (const std::string ending : {"", "b", "i", "ib"}) units.factors[letter + ending] = factor;
  }
  return units;
}

}  // namespace

std::uint64_t read_quantity(std::string_view option, std::string_view text, Measure measure,
                            Range range) {
  const auto refusal = [&](std::string_view cause) {
    const std::string_view kind = is_size(measure)               ? "a size"
                                  : measure == Measure::kSeconds ? "a time"
                                  : measure == Measure::kOctal   ? "an octal number"
                                                                 : "a whole number";
    return StartError{fmt::format(
        "{} takes {} from {} to {}, not {}{}{}", option, kind, quantity_text(range.least, measure),
        quantity_text(range.most, measure), in_quotes(text), cause.empty() ? "" : "; ", cause)};
  };
  const std::string word = lowered(text);
  char* end = nullptr;
  const double bare = measure == Measure::kOctal
                          ? static_cast<double>(std::strtoll(word.c_str(), &end, 8))
                          : std::strtod(word.c_str(), &end);
  if (end == word.c_str() || !std::isfinite(bare)) throw refusal("");
  if (*end == ',') throw refusal("a comma could mark thousands or a fraction");
  const Units units = units_of(measure);
  const auto unit = units.factors.find(trimmed(end));
  if (unit == units.factors.end()) throw refusal(measure == Measure::kOctal ? "" : units.advice);

  const double exact = bare * unit->second;
  const double number = is_size(measure) ? std::floor(exact) : std::round(exact);
  constexpr double kRoundingError = 1e-6;  // 1.1 × 1000 is not quite 1100.
  if (!is_size(measure) && std::abs(exact - number) > kRoundingError)
    throw refusal(measure == Measure::kSeconds ? "it must come to whole seconds" : "");
  if (number < static_cast<double>(range.least_tolerated) ||
      number > static_cast<double>(range.most_tolerated))
    throw refusal("");
  return static_cast<std::uint64_t>(number);
}

std::string quantity_text(std::uint64_t number, Measure measure) {
  if (measure == Measure::kOctal) return fmt::format("{:o}", number);
  if (measure == Measure::kSeconds) return fmt::format("{}s", number);
  if (!is_size(measure) || number == 0) return std::to_string(number);
  char unit = 'b';
  for (const char letter : kSizeLetters) {
    if (number % 1024 != 0) break;
    number /= 1024;
    unit = letter;
  }
  return fmt::format("{}{}", number, unit);
}

}  // namespace cuckood::server
