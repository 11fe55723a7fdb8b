#include "server/config/option_set.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cuckood::server {

std::vector<std::string> OptionSet::list(OptionSpec spec, OptionSpec::Kind kind) {
  spec.kind = kind;
  const auto found = given_.find(specs_.emplace_back(std::move(spec)).first_name());
  return found == given_.end() ? std::vector<std::string>{} : found->second;
}

std::size_t OptionSet::count(OptionSpec spec) {
  const auto values = list(std::move(spec), OptionSpec::kSwitch);
  if (specs_.back().is_within_o() && !values.empty() && !values.back().empty()) {
    throw StartError{fmt::format("{} takes no value", specs_.back().names)};
  }
  return values.size();
}

std::optional<std::string> OptionSet::value(OptionSpec spec) {
  const auto values = list(std::move(spec), OptionSpec::kValue);
  return values.empty() ? std::nullopt : std::optional{trimmed(values.back())};
}

std::size_t OptionSet::number(OptionSpec spec, std::size_t fallback, Range range, int base) {
  if (!spec.help.ends_with(')')) spec.help += fmt::format(" (default: {})", fallback);
  const auto digits = value(std::move(spec));
  return digits ? read_number(specs_.back().first_name(), *digits, range, base) : fallback;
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
