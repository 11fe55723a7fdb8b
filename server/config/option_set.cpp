#include "server/config/option_set.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cuckood::server {
namespace {

std::optional<std::size_t> nearest_to(std::int64_t number, Range range) {
  if (!range.least_tolerated || number < range.least_tolerated || number > range.most_tolerated)
    return std::nullopt;
  return std::clamp<std::size_t>(std::max<std::int64_t>(number, 0), range.least, range.most);
}

}  // namespace

std::vector<std::string> OptionSet::list(OptionSpec spec, OptionSpec::Kind kind) {
  spec.kind = kind;
  const auto found = given_.values.find(specs_.emplace_back(std::move(spec)).first_name());
  return found == given_.values.end() ? std::vector<std::string>{} : found->second;
}

std::size_t OptionSet::count(OptionSpec spec) {
  const auto values = list(std::move(spec), OptionSpec::kSwitch);
  if (specs_.back().is_within_o() && !values.empty() && !values.back().empty()) {
    warn(fmt::format("{} takes no value, and is on whatever it is given", specs_.back().names));
  }
  return values.size();
}

std::optional<std::string> OptionSet::value(OptionSpec spec) {
  const auto values = list(std::move(spec), OptionSpec::kValue);
  return values.empty() ? std::nullopt : std::optional{trimmed(values.back())};
}

std::size_t OptionSet::number(OptionSpec spec, std::size_t fallback, Range range, int base) {
  if (!spec.help.ends_with(')')) spec.help += fmt::format(" (default: {})", fallback);
  const auto given = value(std::move(spec));
  if (!given) return fallback;
  if (const auto number = read_number(*given, range, base)) return *number;
  const std::string_view name = specs_.back().first_name();
  if (const auto number = nearest_to(leading_number(*given, base), range)) {
    warn(fmt::format(fmt::runtime(base == 8 ? "{} {} is taken as {:o}" : "{} {} is taken as {}"),
                     name, in_quotes(*given), *number));
    return *number;
  }
  throw StartError{fmt::format("{} takes a whole number from {} to {}, not {}", name, range.least,
                               range.most, in_quotes(*given))};
}

std::size_t OptionSet::size(std::string_view name, const std::string& given, std::size_t unit,
                            Range range) {
  if (const auto bytes = read_size(given, unit, range)) return *bytes;
  // "1.5g" must not become 1 MB.
  if (unit != 1 && given.find('.') != std::string::npos && std::isalpha(given.back()) != 0) {
    throw StartError{
        fmt::format("{} takes a whole size, such as 1536m, not {}", name, in_quotes(given))};
  }
  // Where a bare number is bytes, memcached takes the unit from the last letter.
  if (unit == 1 && lowered(given).ends_with('k')) unit = 1 << 10;
  if (unit == 1 && lowered(given).ends_with('m')) unit = 1 << 20;
  const std::int64_t count = std::clamp<std::int64_t>(leading_number(given), 0, INT32_MAX);
  if (const auto bytes = nearest_to(count * static_cast<std::int64_t>(unit), range)) {
    warn(fmt::format("{} {} is taken as {} bytes", name, in_quotes(given), *bytes));
    return *bytes;
  }
  throw StartError{fmt::format("{} takes a whole size from {} to {}, not {}", name,
                               in_units(range.least), in_units(range.most), in_quotes(given))};
}

std::size_t OptionSet::choose(OptionSpec spec, const std::vector<std::string_view>& names) {
  spec.help += fmt::format(" (default: {})", names.front());
  const std::string word = value(std::move(spec)).value_or(std::string{names.front()});
  const auto found = std::ranges::find(names, lowered(word));
  if (found != names.end()) return found - names.begin();
  throw StartError{fmt::format("{} takes {} or {}, not {}", specs_.back().first_name(),
                               fmt::join(names.begin(), names.end() - 1, ", "), names.back(),
                               in_quotes(word))};
}

std::string OptionSet::shown(std::string_view name, std::string value) {
  settings_.emplace_back(name, value.empty() ? "NULL" : value);
  return value;
}

std::size_t OptionSet::shown(std::string_view name, std::size_t value) {
  shown(name, std::to_string(value));
  return value;
}

}  // namespace cuckood::server
