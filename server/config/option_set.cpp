#include "server/config/option_set.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace cuckood::server {

std::vector<std::string> OptionSet::list(OptionSpec spec, OptionSpec::Kind kind) {
  spec.kind = kind;
  const auto found = given_.values.find(specs_.emplace_back(std::move(spec)).first_name());
  return found == given_.values.end() ? std::vector<std::string>{} : found->second;
}

std::size_t OptionSet::count(OptionSpec spec) {
  const auto values = list(std::move(spec), OptionSpec::kSwitch);
  if (!specs_.back().is_within_o() || values.empty()) return values.size();
  return values.back().empty() ? 1 : times_switched(specs_.back().names, values.back());
}

std::optional<std::string> OptionSet::value(OptionSpec spec) {
  const auto values = list(std::move(spec), OptionSpec::kValue);
  return values.empty() ? std::nullopt : std::optional{trimmed(values.back())};
}

std::size_t OptionSet::quantity(std::string_view name, const std::string& given, Measure measure,
                                Range range) {
  const std::uint64_t written = read_quantity(name, given, measure, range);
  const std::uint64_t taken = std::clamp(written, range.least, range.most);
  if (taken != written)
    warn(
        fmt::format("{} {} is taken as {}", name, in_quotes(given), quantity_text(taken, measure)));
  return taken;
}

std::size_t OptionSet::number(OptionSpec spec, std::size_t fallback, Range range, Measure measure) {
  if (!spec.help.ends_with(')'))
    spec.help += fmt::format(" (default: {})", quantity_text(fallback, measure));
  const auto given = value(std::move(spec));
  return given ? quantity(specs_.back().first_name(), *given, measure, range) : fallback;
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
